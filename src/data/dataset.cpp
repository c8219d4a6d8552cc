#include "data/dataset.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/sha256.hpp"

namespace dxrun {

void Dataset::add(std::span<const std::uint8_t> image, int label) {
  if (image.size() != shape_.size()) throw std::logic_error{"an image of another shape was added"};
  pixels_.insert(pixels_.end(), image.begin(), image.end());
  labels_.push_back(label);
  hash_.clear();
}

std::span<const std::uint8_t> Dataset::pixels(std::size_t row) const {
  if (row >= size()) throw std::out_of_range{"no such row in the data set"};
  return std::span{pixels_}.subspan(row * shape_.size(), shape_.size());
}

void Dataset::read(std::size_t row, std::span<float> input) const {
  std::ranges::copy(pixels(row), input.begin());
}

const std::string& Dataset::content_hash() const {
  if (hash_.empty()) hash_ = Sha256{}.add(shape_.text()).add(pixels_).add(labels_).hex();
  return hash_;
}

}  // namespace dxrun
