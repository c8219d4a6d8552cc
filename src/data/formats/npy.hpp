#pragma once

#include <fstream>
#include <memory>
#include <optional>

#include "base/files.hpp"
#include "data/formats/array.hpp"

namespace dxrun {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// NumPy's format, versions 1 to 3. Throws an InputError.
Array parse_npy(std::string bytes, const std::string& file);

// A large .npy file that is read a row at a time, so that the only copy is the system's cache of
// the file, which a node's ranks share. A mapping would kill the run if the file were cut.
class NpyRows {
 public:
  // Null for a file that must be read whole: one that is small, compressed, in Fortran order or not
  // as its header says. Throws an InputError for a damaged header.
  static std::shared_ptr<NpyRows> open(const fs::path& path);
  NpyRows(std::ifstream file, Array header, std::size_t start, std::size_t row_bytes);

  // The array without its bytes.
  const Array& header() const { return header_; }
  // An array of that one row. Throws an InputError if it is not what it was when first read.
  Array row(std::size_t index);

 private:
  std::ifstream file_;
  Array header_;
  std::size_t start_;
  std::size_t row_bytes_;
  std::vector<std::optional<std::uint32_t>> checksums_;
};

// Writes an array of floats, a row at a time.
class NpyFile {
 public:
  NpyFile(const fs::path& path, std::size_t rows, const std::vector<std::size_t>& row_extents);

  void add(const std::vector<float>& row);
  void commit();

 private:
  PendingFile pending_;
  std::ofstream file_;
};

}  // namespace dxrun
