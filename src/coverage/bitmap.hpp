#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace dxrun {

class Bitmap {
 public:
  explicit Bitmap(std::size_t size = 0) : size_{size}, words_((size + kWord - 1) / kWord) {}

  std::size_t size() const { return size_; }
  bool test(std::size_t item) const { return ((words_[item / kWord] >> (item % kWord)) & 1U) != 0; }
  void set(std::size_t item) { words_[item / kWord] |= std::uint64_t{1} << (item % kWord); }
  std::size_t count() const;
  // The n-th item that is not set, counting from 0.
  std::size_t nth_clear(std::size_t n) const;

  std::span<std::uint64_t> words() { return words_; }
  std::span<const std::uint64_t> words() const { return words_; }
  bool operator==(const Bitmap&) const = default;

 private:
  static constexpr std::size_t kWord = 64;
  std::size_t size_;
  std::vector<std::uint64_t> words_;
};

}  // namespace dxrun
