#include "coverage/bitmap.hpp"

#include <bit>

namespace dxrun {

std::size_t Bitmap::count() const {
  std::size_t total = 0;
  for (const auto word : words_) total += std::popcount(word);
  return total;
}

std::size_t Bitmap::nth_clear(std::size_t n) const {
  for (std::size_t index = 0; index < words_.size(); ++index) {
    auto clear = ~words_[index];
    if (const std::size_t here = std::popcount(clear); n >= here) {
      n -= here;
      continue;
    }
    for (; n > 0; --n) clear &= clear - 1;
    return (index * kWord) + std::countr_zero(clear);
  }
  return size_;
}

}  // namespace dxrun
