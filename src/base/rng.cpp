#include "base/rng.hpp"

#include <numeric>
#include <utility>

namespace dxrun {

Rng Rng::stream(std::uint64_t index) const {
  return Rng{mix(mix(key_ + kGoldenGamma) + ((index + 1) * kGoldenGamma))};
}

Rng Rng::stream(std::string_view purpose) const {
  Rng result = *this;
  for (const char letter : purpose) result = result.stream(static_cast<unsigned char>(letter));
  return result;
}

std::uint64_t Rng::below(std::uint64_t bound) {
  const std::uint64_t biased = (0 - bound) % bound;  // 2^64 mod bound
  std::uint64_t value = next();
  while (value < biased) value = next();
  return value % bound;
}

float Rng::uniform(float low, float high) {
  return low + ((high - low) * static_cast<float>(next() >> 40) * 0x1p-24F);
}

std::vector<std::uint32_t> Rng::sample(std::size_t size, std::size_t count) {
  std::vector<std::uint32_t> rows(size);
  std::iota(rows.begin(), rows.end(), 0U);
  for (std::size_t i = 0; i < count; ++i) std::swap(rows[i], rows[i + below(size - i)]);
  rows.resize(count);
  rows.shrink_to_fit();
  return rows;
}

}  // namespace dxrun
