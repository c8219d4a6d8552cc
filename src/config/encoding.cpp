#include "config/encoding.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include <iconv.h>
#include <utf8proc.h>

#include "base/error.hpp"

namespace dxrun {
namespace {

using namespace std::string_view_literals;

// The mark of UTF-16LE begins that of UTF-32LE, so it comes later.
constexpr std::pair<std::string_view, const char*> kByteOrderMarks[] = {
    {"\xef\xbb\xbf", "UTF-8"},
    {"\xff\xfe\0\0"sv, "UTF-32LE"},
    {"\0\0\xfe\xff"sv, "UTF-32BE"},
    {"\xff\xfe", "UTF-16LE"},
    {"\xfe\xff", "UTF-16BE"}};

// Appends as much as is sound, and returns whether that was all.
bool append_as_utf8(std::string bytes, const std::string& encoding, std::string& text) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw InputError{"{:?} is no encoding that `iconv --list` knows", encoding};
  const std::unique_ptr<void, decltype(&iconv_close)> converter{opened, iconv_close};
  text.reserve(bytes.size());
  char* in = bytes.data();
  // A last call without input gives out a letter that iconv has held back for a possible accent.
  for (std::size_t left = bytes.size(); in != nullptr;) {
    if (left == 0) in = nullptr;
    char piece[4096];
    char* out = piece;
    std::size_t room = sizeof(piece);
    const bool stuck = iconv(opened, &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG;
    text.append(piece, out);
    if (stuck) return false;
  }
  return true;
}

void unify_line_ends(std::string& text) {
  std::size_t length = 0;
  char last = 0;
  for (const char letter : text) {
    if (letter != '\n' || last != '\r') text[length++] = letter == '\r' ? '\n' : letter;
    last = letter;
  }
  text.resize(length);
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& file, std::string encoding) {
  for (const auto& [mark, name] : kByteOrderMarks) {
    if (!bytes.starts_with(mark)) continue;
    bytes.erase(0, mark.size());
    encoding = name;
    break;
  }
  std::string text;
  const bool sound = append_as_utf8(std::move(bytes), encoding, text);
  unify_line_ends(text);
  const auto zero = text.find('\0');
  if (sound && zero == std::string::npos) return text;
  throw InputError{
      "{}:{}: this line is not {} text; save the file as UTF-8 or, if it is a split's CSV file, "
      "give the split its encoding, as in encoding = \"cp1252\"",
      file, 1 + std::ranges::count(std::string_view{text}.substr(0, zero), '\n'), encoding};
}

std::string compose_accents(std::string_view text) {
  std::string given{text};
  if (std::ranges::all_of(given, is_ascii)) return given;
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> composed{
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(given.c_str())), std::free};
  return composed ? reinterpret_cast<const char*>(composed.get()) : given;
}

}  // namespace dxrun
