#include "config/encoding.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include <fmt/format.h>
#include <iconv.h>
#include <utf8proc.h>

#include "base/error.hpp"
#include "base/warnings.hpp"

namespace dxrun {
namespace {

constexpr const char* kWindows1252 = "WINDOWS-1252";

std::ptrdiff_t line_after(std::string_view text) { return 1 + std::ranges::count(text, '\n'); }

// How many bytes at the start are UTF-8.
std::size_t utf8_length(std::string_view bytes) {
  const auto* first = reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
  utf8proc_int32_t code = 0;
  for (std::ptrdiff_t at = 0, length = 0; at < std::ssize(bytes); at += length) {
    length = is_ascii(bytes[at]) ? 1 : utf8proc_iterate(first + at, std::ssize(bytes) - at, &code);
    if (length < 0) return at;
  }
  return bytes.size();
}

std::string to_utf8(std::string bytes, const std::string& encoding, const std::string& file) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw InputError{fmt::format("{:?} is no encoding that `iconv --list` knows", encoding)};
  const std::unique_ptr<void, decltype(&iconv_close)> converter{opened, iconv_close};
  std::string text;
  text.reserve(bytes.size());
  char* in = bytes.data();
  for (std::size_t left = bytes.size(); left > 0;) {
    char piece[4096];
    char* out = piece;
    std::size_t room = sizeof(piece);
    const bool stuck = iconv(opened, &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG;
    text.append(piece, out);
    if (!stuck) continue;
    if (encoding != kWindows1252) {
      throw InputError{fmt::format("{}:{}: is cut off or damaged {}; save it again as UTF-8 text",
                                   file, line_after(text), encoding)};
    }
    text += "\ufffd";  // five bytes have no letter there, and may lie in a column that nobody reads
    ++in;
    --left;
  }
  return text;
}

std::string as_plain_text(std::string text, const std::string& file) {
  if (text.starts_with("\ufeff")) text.erase(0, 3);
  if (text.find('\r') != std::string::npos) {
    std::size_t length = 0;
    char last = 0;
    for (const char letter : text) {
      if (letter != '\n' || last != '\r') text[length++] = letter == '\r' ? '\n' : letter;
      last = letter;
    }
    text.resize(length);
  }
  if (const auto zero = text.find('\0'); zero != std::string::npos) {
    const auto line = line_after(std::string_view{text}.substr(0, zero));
    throw InputError{fmt::format(
        "{}:{}: holds a zero byte, so it is not text; save it as UTF-8 text", file, line)};
  }
  return text;
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& encoding, const std::string& file) {
  return as_plain_text(to_utf8(std::move(bytes), encoding, file), file);
}

std::string decode_text(std::string bytes, const std::string& file) {
  // Without a byte-order mark, UTF-16 shows by the zero halves of its first two letters.
  const auto zeros_at = [&](std::size_t i) {
    return bytes.size() >= 4 && bytes[i] == 0 && bytes[i + 2] == 0 && bytes[1 - i] != 0;
  };
  if (bytes.starts_with("\xfe\xff") || zeros_at(0))
    return decode_text(std::move(bytes), "UTF-16BE", file);
  if (bytes.starts_with("\xff\xfe") || zeros_at(1))
    return decode_text(std::move(bytes), "UTF-16LE", file);
  const auto sound = std::string_view{bytes}.substr(0, utf8_length(bytes));
  if (sound.size() == bytes.size()) return as_plain_text(std::move(bytes), file);
  const auto line = line_after(sound);
  if (bytes.starts_with("\ufeff")) bytes.erase(0, 3);
  auto text = decode_text(std::move(bytes), kWindows1252, file);
  warn(fmt::format(
      "{}:{}: this line is not UTF-8, so the whole file is read as Windows-1252. If names "
      "come out wrong, save it as UTF-8, or set encoding in its split",
      file, line));
  return text;
}

std::string compose_accents(std::string_view text) {
  std::string given{text};
  if (std::ranges::all_of(given, is_ascii)) return given;
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> composed{
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(given.c_str())), std::free};
  return composed ? reinterpret_cast<const char*>(composed.get()) : given;
}

}  // namespace dxrun
