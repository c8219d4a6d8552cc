#include "data/formats/numbers.hpp"

#include <charconv>
#include <cmath>
#include <string>

#include "base/ranges.hpp"
#include "base/text.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kLongestWord = 10;
// Spreadsheets write these in the language of their menus.
constexpr std::string_view kTrue[] = {"true", "wahr",       "vrai", "verdadero",
                                      "vero", "verdadeiro", "waar"};
constexpr std::string_view kFalse[] = {"false", "falsch", "faux", "falso", "onwaar"};
constexpr std::string_view kMissing[] = {"",     "?",    "-",   "na",   "n/a",
                                         "#n/a", "<na>", "nan", "null", "none"};
constexpr std::string_view kGroupMarks[] = {".",      ",",      " ",      "'",
                                            "\u00a0", "\u202f", "\u2009", "\u2019"};

template <class Words>
bool is_one_of(const Words& words, std::string_view cell) {
  return cell.size() <= kLongestWord && contains(words, lower_case(cell));
}

std::optional<double> parse_plain(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

}  // namespace

std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (cell.size() == 1 && cell[0] >= '0' && cell[0] <= '9') return cell[0] - '0';
  if (decimal == '.') {
    if (const auto number = parse_plain(cell)) return number;
  }
  if (is_one_of(kTrue, cell)) return 1;
  if (is_one_of(kFalse, cell)) return 0;

  std::string plain = skip(cell, "-") || skip(cell, "\u2212") ? "-" : "";
  if (plain.empty()) skip(cell, "+");
  const auto first = take_digits(cell);
  plain += first;
  for (const auto mark : kGroupMarks) {
    if (mark.front() == decimal || !cell.starts_with(mark)) continue;
    if (first.empty() || first.size() > 3 || first.front() == '0') return std::nullopt;
    while (skip(cell, mark)) {
      const auto group = take_digits(cell);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
    // Nobody groups the digits of a number that has an exponent.
    if (cell.find_first_of("eE") != std::string_view::npos) return std::nullopt;
    break;
  }
  if (skip(cell, {&decimal, 1})) plain.append(".").append(take_digits(cell));
  if (!cell.empty() && cell.front() != 'e' && cell.front() != 'E') return std::nullopt;
  return parse_plain(plain.append(cell));
}

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

bool is_missing(std::string_view cell) { return is_one_of(kMissing, cell); }

}  // namespace dxrun
