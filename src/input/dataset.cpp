#include "input/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/error.hpp"
#include "base/sha256.hpp"

namespace dxrun {

Dataset::Dataset(InputSpace space, std::vector<Truth> truths,
                 std::function<Encoded(std::size_t)> load, std::string source_hash)
    : space_{std::move(space)},
      load_{std::move(load)},
      source_hash_{std::move(source_hash)},
      truths_{std::move(truths)} {}

void Dataset::add(std::span<const std::uint8_t> encoded, Truth truth) {
  if (space_.is_text() && encoded.size() > shape().size()) {
    throw InputError{
        "a text of {} bytes is longer than the {} that the domain's splits make room for",
        encoded.size(), shape().size()};
  }
  if (load_ || (space_.kind == InputKind::kImage && encoded.size() != shape().size()))
    throw std::logic_error{"a row was added that does not fit the data set"};
  // With an allocator of its own, insert() would copy byte by byte.
  bytes_.resize(bytes_.size() + encoded.size());
  std::ranges::copy(encoded, bytes_.end() - std::ssize(encoded));
  starts_.push_back(bytes_.size());
  truths_.push_back(truth);
  hash_.clear();
}

void Dataset::reserve(std::size_t rows) {
  if (space_.kind == InputKind::kImage) bytes_.reserve(rows * shape().size());
}

bool Dataset::labelled() const {
  return std::ranges::none_of(truths_, [](Truth truth) { return std::isnan(truth); });
}

int Dataset::label(std::size_t row) const {
  return std::abs(value(row)) < std::numeric_limits<int>::max() ? static_cast<int>(value(row)) : -1;
}

std::span<const std::uint8_t> Dataset::held(std::size_t row) const {
  return std::span{bytes_}.subspan(starts_.at(row), starts_.at(row + 1) - starts_[row]);
}

Encoded Dataset::encoded(std::size_t row) const {
  if (load_) return load_(row);
  const auto bytes = held(row);
  return {bytes.begin(), bytes.end()};
}

void Dataset::read(std::size_t row, std::span<float> input) const {
  if (load_) {
    space_.decode(load_(row), input);
  } else {
    space_.decode(held(row), input);
  }
}

const std::string& Dataset::content_hash() const {
  if (hash_.empty()) {
    Sha256 hash;
    hash.add(shape().text()).add(source_hash_);
    if (load_ && source_hash_.empty()) {
      // The hash is the same as if the images were held.
      std::vector<std::size_t> starts{0};
      hash.add(size() * shape().size());
      for (std::size_t row = 0; row < size(); ++row) {
        const auto image = load_(row);
        hash.add_bytes(std::as_bytes(std::span{image}));
        starts.push_back(starts.back() + image.size());
      }
      hash.add(starts);
    } else {
      hash.add(bytes_).add(starts_);
    }
    hash.add(truths_);
    for (const auto& row_name : names_) hash.add(row_name);
    hash_ = hash.hex();
  }
  return hash_;
}

Dataset rows_of(const Dataset& data, std::span<const std::uint32_t> rows) {
  Dataset part{data.space()};
  for (const auto row : rows) part.add(data.encoded(row), data.value(row));
  return part;
}

}  // namespace dxrun
