#include "data/formats/csv_records.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/limits.hpp"

namespace dxrun {
namespace {

class Scanner {
 public:
  Scanner(std::string_view text, char separator, const std::string& file)
      : text_{text}, separator_{separator}, file_{file} {}

  bool done() const { return at_ >= text_.size(); }
  std::size_t position() const { return at_; }
  std::size_t line() const { return line_; }
  [[noreturn]] void fail(const std::string& what) const {
    throw InputError{"{}:{}: {}", file_, line_, what};
  }

  // Valid until the next call.
  std::string_view cell() {
    while (!done() && text_[at_] == ' ') ++at_;
    // Excel keeps the zeros of ="007".
    if (text_.substr(at_).starts_with("=\"")) ++at_;
    if (done() || text_[at_] != '"') return trim(up_to_separator());
    read_quoted();
    if (!trim(up_to_separator()).empty()) {
      fail("text follows a closing quote; within quotes, write each \" twice");
    }
    return trim(quoted_);
  }

  // Steps over what ends a cell, and returns whether the record goes on.
  bool next() {
    if (done()) return false;
    if (text_[at_++] == separator_) return true;
    ++line_;
    return false;
  }

 private:
  std::string_view up_to_separator() {
    const auto start = at_;
    while (!done() && text_[at_] != separator_ && text_[at_] != '\n') ++at_;
    return text_.substr(start, at_ - start);
  }

  void read_quoted() {
    quoted_.clear();
    while (true) {
      const auto close = text_.find('"', ++at_);
      if (close == std::string_view::npos) fail("a quote opens here and never closes");
      quoted_ += text_.substr(at_, close - at_);
      at_ = close + 1;
      if (done() || text_[at_] != '"') break;
      quoted_ += '"';
    }
    line_ += std::ranges::count(quoted_, '\n');
  }

  std::string_view text_;
  char separator_;
  const std::string& file_;
  std::size_t at_ = 0;
  std::size_t line_ = 1;
  std::string quoted_;
};

}  // namespace

CsvRecords::CsvRecords(std::string_view text, char separator, const std::string& file,
                       std::size_t most) {
  Scanner scanner{text, separator, file};
  while (!scanner.done() && size() < most) {
    const auto line = scanner.line();
    const auto start = scanner.position();
    const auto before = content_.size();
    do {
      content_ += scanner.cell();
      starts_.push_back(content_.size());
      if (scanner.position() - start > kLongestLine) {
        scanner.fail("the line is longer than the limit of " + format_bytes(kLongestLine));
      }
      if (starts_.size() - 1 - firsts_.back() > kMostFeatures) {
        scanner.fail(fmt::format("the line has more than the limit of {} columns", kMostFeatures));
      }
    } while (scanner.next());
    // A table copied from Markdown brings its fence along.
    const bool is_fence = starts_.size() == firsts_.back() + 2 &&
                          text.substr(start).starts_with("```") &&
                          content_.find_first_of(" `", before + 3) == std::string::npos;
    if (content_.size() == before || is_fence) {
      content_.resize(before);
      starts_.resize(firsts_.back() + 1);
    } else {
      firsts_.push_back(starts_.size() - 1);
      lines_.push_back(line);
    }
  }
}

}  // namespace dxrun
