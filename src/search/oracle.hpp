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
  // Both are by model: for the input, and for the seed that it came from.
  virtual Verdict judge(std::span<const Scores> scores, std::span<const Scores> of_seed) const = 0;
  // Whether it needs two or more models, and nothing of the seed.
  virtual bool compares_models() const = 0;
};

bool all_finite(const Scores& scores);
// Whether some class is within float noise of the top in all of them.
bool could_agree(std::span<const Scores> scores);
// The first of the highest.
int predicted_class(const Scores& scores);
// The class that most models give; among equals, that of the earliest model.
int majority(std::span<const float> answers);

const Registry<Oracle>& oracles();

}  // namespace dxrun
