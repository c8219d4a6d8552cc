#pragma once

#include <fstream>

#include "base/files.hpp"
#include "data/formats/array.hpp"

namespace dxrun {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// NumPy's format, versions 1 to 3. Throws an InputError.
Array parse_npy(std::string bytes, const std::string& file);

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
