#pragma once

#include "base/files.hpp"
#include "data/dataset.hpp"

namespace dxrun {

struct IdxFile {
  std::vector<std::size_t> extents;
  std::string bytes;

  std::span<const std::uint8_t> row(std::size_t index) const;
};

// MNIST's format, with unsigned bytes, gzipped or not. These throw an InputError.
IdxFile read_idx_images(const fs::path& path, Shape expected);
IdxFile read_idx_labels(const fs::path& path);
Dataset pair_idx(const IdxFile& images, const IdxFile& labels, Shape shape);

}  // namespace dxrun
