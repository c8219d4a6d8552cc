#include "config/encoding.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/error.hpp"

namespace dxrun {
namespace {

// Bytes 0x80 to 0x9f. Elsewhere Windows-1252 has Unicode's numbers.
constexpr std::u16string_view kWindows1252 =
    u"\u20ac\ufffd\u201a\u0192\u201e\u2026\u2020\u2021\u02c6\u2030\u0160"
    u"\u2039\u0152\ufffd\u017d\ufffd\ufffd\u2018\u2019\u201c\u201d\u2022"
    u"\u2013\u2014\u02dc\u2122\u0161\u203a\u0153\ufffd\u017e\u0178";

struct Accent {
  std::string_view mark;
  std::string_view letters;
  std::string_view composed;  // two bytes for each of `letters`
};
constexpr Accent kAccents[] = {
    {"\u0300", "AEIOUaeiou", "ÀÈÌÒÙàèìòù"},
    {"\u0301", "AEIOUYaeiouyCcLlNnRrSsZz", "ÁÉÍÓÚÝáéíóúýĆćĹĺŃńŔŕŚśŹź"},
    {"\u0302", "AEIOUaeiouCcGgHhJjSsWwYy", "ÂÊÎÔÛâêîôûĈĉĜĝĤĥĴĵŜŝŴŵŶŷ"},
    {"\u0303", "ANOanoIiUu", "ÃÑÕãñõĨĩŨũ"},
    {"\u0304", "AaEeIiOoUu", "ĀāĒēĪīŌōŪū"},
    {"\u0306", "AaEeGgIiOoUu", "ĂăĔĕĞğĬĭŎŏŬŭ"},
    {"\u0307", "CcEeGgIZz", "ĊċĖėĠġİŻż"},
    {"\u0308", "AEIOUaeiouyY", "ÄËÏÖÜäëïöüÿŸ"},
    {"\u030a", "AaUu", "ÅåŮů"},
    {"\u030b", "OoUu", "ŐőŰű"},
    {"\u030c", "CcDdEeLlNnRrSsTtZz", "ČčĎďĚěĽľŇňŘřŠšŤťŽž"},
    {"\u0326", "SsTt", "ȘșȚț"},
    {"\u0327", "CcGgKkLlNnRrSsTt", "ÇçĢģĶķĻļŅņŖŗŞşŢţ"},
    {"\u0328", "AaEeIiUu", "ĄąĘęĮįŲų"},
};

void append(std::string& text, std::uint32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int rest = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xff80U >> rest) | (code >> (6 * rest)));
  for (int i = rest - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian, const std::string& file) {
  std::size_t at = 0;
  const auto next = [&] {
    if (at + 2 > bytes.size()) throw InputError{file + " is cut off within a UTF-16 character"};
    const std::uint32_t first = static_cast<unsigned char>(bytes[at++]);
    const std::uint32_t second = static_cast<unsigned char>(bytes[at++]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  while (at < bytes.size()) {
    auto code = next();
    if ((code & 0xf800) == 0xd800) {
      const auto low = next();
      if (code >= 0xdc00 || (low & 0xfc00) != 0xdc00) {
        throw InputError{file + " is damaged UTF-16; save it again as UTF-8 text"};
      }
      code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
    append(text, code);
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  constexpr std::uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t at = 0; at < bytes.size();) {
    const auto lead = static_cast<unsigned char>(bytes[at++]);
    if (lead < 0x80) continue;
    const int length = std::countl_one(lead);
    if (length < 2 || length > 4 || at + length - 1 > bytes.size()) return false;
    std::uint32_t code = lead & (0x7fU >> length);
    for (int i = 1; i < length; ++i) {
      if ((bytes[at] & 0xc0) != 0x80) return false;
      code = code << 6 | (bytes[at++] & 0x3f);
    }
    if (code < kLeast[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
  }
  return true;
}

std::string from_windows_1252(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    append(text, byte >= 0x80 && byte < 0xa0 ? kWindows1252[byte - 0x80] : byte);
  }
  return text;
}

void unify_line_ends(std::string& text) {
  if (text.find('\r') == std::string::npos) return;
  std::size_t length = 0;
  char last = 0;
  for (const char letter : text) {
    if (letter != '\n' || last != '\r') text[length++] = letter == '\r' ? '\n' : letter;
    last = letter;
  }
  text.resize(length);
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& file) {
  // Without a byte-order mark, UTF-16 shows by the zero halves of its first two letters.
  const auto zeros_at = [&](std::size_t i) {
    return bytes.size() >= 4 && bytes[i] == 0 && bytes[i + 2] == 0 && bytes[1 - i] != 0;
  };
  const bool big_endian = bytes.starts_with("\xfe\xff") || zeros_at(0);
  if (big_endian || bytes.starts_with("\xff\xfe") || zeros_at(1)) {
    bytes = from_utf16(bytes, big_endian, file);
  }
  if (bytes.starts_with("\ufeff")) bytes.erase(0, 3);
  if (!is_utf8(bytes)) bytes = from_windows_1252(bytes);
  unify_line_ends(bytes);
  if (const auto zero = bytes.find('\0'); zero != std::string::npos) {
    const auto line = 1 + std::ranges::count(std::string_view{bytes}.substr(0, zero), '\n');
    throw InputError{file + ":" + std::to_string(line) +
                     ": holds a zero byte, so it is not text; save it as UTF-8 text"};
  }
  return bytes;
}

std::string compose_accents(std::string_view text) {
  std::string result{text};
  if (text.find('\xcc') == std::string_view::npos) return result;
  for (const auto& [mark, letters, composed] : kAccents) {
    for (auto at = result.find(mark, 1); at != std::string::npos; at = result.find(mark, at + 1)) {
      const auto letter = letters.find(result[at - 1]);
      if (letter != std::string::npos) result.replace(at - 1, 3, composed.substr(2 * letter, 2));
    }
  }
  return result;
}

}  // namespace dxrun
