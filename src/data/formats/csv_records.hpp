#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dxrun {

// The cells of a CSV text (RFC 4180), unquoted and trimmed. Records with no content are left out.
class CsvRecords {
 public:
  CsvRecords() = default;
  // Stops after `most` records. Lines end in \n. Throws an InputError with file and line.
  CsvRecords(std::string_view text, char separator, const std::string& file, std::size_t most = -1);

  std::size_t size() const { return lines_.size(); }
  std::size_t line(std::size_t record) const { return lines_[record]; }
  std::size_t width(std::size_t record) const { return firsts_[record + 1] - firsts_[record]; }
  // Empty beyond the record's width.
  std::string_view cell(std::size_t record, std::size_t column) const {
    if (column >= width(record)) return {};
    const auto index = firsts_[record] + column;
    return {content_.data() + starts_[index], starts_[index + 1] - starts_[index]};
  }
  bool any_cell_has(char letter) const { return content_.find(letter) != std::string::npos; }

 private:
  std::string content_;
  std::vector<std::uint32_t> starts_{0};  // of each cell in content_, and last the end
  std::vector<std::uint32_t> firsts_{0};  // each record's first cell, and last the end
  std::vector<std::uint32_t> lines_;
};

}  // namespace dxrun
