#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace dxrun {

// Counter-based: the n-th number is a hash of the key and n. Keys are built from what a number is
// for, never from the rank. The distributions are our own because the standard library's differ
// between vendors.
class Rng {
 public:
  Rng() = default;
  explicit Rng(std::uint64_t key) : key_{key} {}

  // An independent stream. It does not depend on how much of this one has been drawn.
  Rng stream(std::uint64_t index) const;
  Rng stream(std::string_view purpose) const;
  std::uint64_t key() const { return key_; }

  std::uint64_t next() { return mix(key_ + (++counter_ * kGoldenGamma)); }
  std::uint64_t below(std::uint64_t bound);
  float uniform(float low, float high);
  // `count` of 0 .. size-1 without replacement. A smaller count gives a prefix of a larger one.
  std::vector<std::uint32_t> sample(std::size_t size, std::size_t count);

 private:
  static constexpr std::uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

  // SplitMix64's finaliser (Steele, Lea and Flood 2014), a bijection on 64 bits.
  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t key_ = 0;
  std::uint64_t counter_ = 0;
};

}  // namespace dxrun
