#pragma once

#include <span>
#include <vector>

#include "config/plug_in.hpp"

namespace dxrun {

using Scores = std::vector<float>;  // one model's logits

struct Verdict {
  bool fires = false;
  bool firm = false;  // it fires, and would whichever way the near-ties between logits fell
};

// Two logits closer than this may change places on another back end or machine.
inline constexpr float kFloatNoise = 1e-4F;

class Oracle {
 public:
  virtual ~Oracle() = default;
  virtual Verdict judge(std::span<const Scores> scores) const = 0;
};

// The first of the highest.
int predicted_class(const Scores& scores);
// The class that most models give; among equals, that of the earliest model.
int majority(std::span<const float> answers);

const Registry<Oracle>& oracles();

}  // namespace dxrun
