#pragma once

#include <cstdint>
#include <vector>

namespace dxrun {

// An input as a search saw it, valid or not.
struct RawInput {
  std::uint32_t seed = 0;
  std::int32_t aim = -1;  // the element of the first layer that it was to raise, if any
  std::vector<float> input;
};

}  // namespace dxrun
