#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/table.hpp"

namespace dxrun {

// The array in an IDX or .npy file.
struct Array {
  enum class Kind : std::uint8_t { kUnsigned, kSigned, kFloat, kBool, kBytes, kUnicode };

  std::string file;
  std::vector<std::size_t> extents;
  Kind kind = Kind::kUnsigned;
  std::size_t item_bytes = 1;
  bool big_endian = false;
  bool fortran_order = false;
  std::string bytes;

  // Keeps what follows the header. Throws an InputError unless that is what the extents announce.
  void take_data(std::string whole_file, std::size_t header);

  std::size_t rows() const { return extents.front(); }
  std::size_t row_size() const { return bytes.size() / item_bytes / rows(); }
  bool holds_text() const { return kind == Kind::kBytes || kind == Kind::kUnicode; }
  // "file holds an array of 100x28x28", the start of a message.
  std::string describe() const;
  // `index` counts within the row, with the last axis innermost.
  double number(std::size_t row, std::size_t index) const;
  // The same number, in which a 64-bit integer keeps all its digits.
  Cell cell(std::size_t row, std::size_t index) const;
  std::string text(std::size_t row) const;
  // The number as it is stored.
  std::uint64_t bits_of(std::size_t row, std::size_t index) const;
};

// Whether the bytes start as a .npy file or an IDX file does.
bool is_array(std::string_view bytes);
// Tells the two formats apart by content. Throws an InputError.
Array parse_array(std::string bytes, const std::string& file);

}  // namespace dxrun
