#pragma once

#include <optional>

#include "data/formats/csv_records.hpp"

namespace dxrun {

// What is not given is told from the text.
struct CsvOptions {
  std::optional<char> separator;
  std::optional<char> decimal;
  std::optional<bool> header;
  std::string encoding = "UTF-8";

  auto operator<=>(const CsvOptions&) const = default;
};

// The table in a CSV file, without its title lines and its empty rows and columns. Whatever fails
// throws an InputError with file and line.
class Csv {
 public:
  Csv(std::string bytes, std::string file, const CsvOptions& options);

  const std::string& file() const { return file_; }
  bool has_header() const { return has_header_; }
  // Those without a name are column1, column2 and so on.
  const std::vector<std::string>& columns() const { return names_; }
  std::size_t column(const std::string& name) const;
  std::size_t rows() const { return records_.size() - first_; }
  std::size_t line(std::size_t row) const { return records_.line(first_ + row); }
  std::string_view cell(std::size_t row, std::size_t column) const {
    return records_.cell(first_ + row, kept_[column]);
  }
  // "file:line: column = value", the start of a message about a cell.
  std::string describe(std::size_t row, std::size_t column) const;
  // The one that the numbers in these columns are written with.
  char decimal_mark(const std::vector<std::size_t>& columns) const;

 private:
  void find_columns(std::size_t top);

  std::string file_;
  char separator_ = ',';
  std::optional<char> decimal_;
  CsvRecords records_;
  bool has_header_ = false;
  std::size_t first_ = 0;
  std::vector<std::size_t> kept_;
  std::vector<std::string> names_;
};

}  // namespace dxrun
