#pragma once

#include <cstdint>
#include <vector>

namespace dxrun {

// A difference-inducing input.
struct Finding {
  std::uint32_t seed = 0;     // its seed's row in the split
  std::uint32_t step = 0;     // steps applied; 0 where the seed already differed
  bool confirmed = false;     // the oracle fires firmly on `input`
  std::vector<float> output;  // each model's class, for the input that the search saw
  // From the seed to `input`, on the declared scale.
  float l1 = 0;
  float l2 = 0;
  float linf = 0;
  std::vector<std::uint8_t> input;  // the valid form

  bool operator==(const Finding&) const = default;
};

}  // namespace dxrun
