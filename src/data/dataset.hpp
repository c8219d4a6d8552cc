#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/input_space.hpp"

namespace dxrun {

// Labelled 8-bit images of one shape.
class Dataset {
 public:
  explicit Dataset(Shape shape) : shape_{shape} {}

  void add(std::span<const std::uint8_t> image, int label);
  void reserve(std::size_t rows) { pixels_.reserve(rows * shape_.size()); }

  std::size_t size() const { return labels_.size(); }
  Shape shape() const { return shape_; }
  int label(std::size_t row) const { return labels_.at(row); }
  std::span<const std::uint8_t> pixels(std::size_t row) const;
  void read(std::size_t row, std::span<float> input) const;
  const std::string& content_hash() const;

 private:
  Shape shape_;
  std::vector<std::uint8_t> pixels_;
  std::vector<int> labels_;
  mutable std::string hash_;  // empty until asked for
};

}  // namespace dxrun
