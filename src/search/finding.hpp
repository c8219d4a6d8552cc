#pragma once

#include <cstdint>
#include <vector>

#include "input/input_space.hpp"

namespace dxrun {

// A variant of an input that differs only in protected features, and gets another answer.
struct Twin {
  struct Change {
    std::uint32_t feature = 0;
    float value = 0;

    bool operator==(const Change&) const = default;
  };

  std::vector<Change> changes;
  std::vector<float> output;  // each model's answer; empty where there is no twin

  bool operator==(const Twin&) const = default;
};

// One of the steps from a seed to a fuzzer's finding.
struct MutationStep {
  std::string mutator;
  double parameter = 0;
  std::uint32_t key = 0;  // of its random numbers; 0 where it draws none

  bool operator==(const MutationStep&) const = default;
};

// A difference-inducing input.
struct Finding {
  std::uint32_t seed = 0;     // its seed's row in the split
  std::uint32_t step = 0;     // steps applied; 0 where the seed already differed
  bool confirmed = false;     // the oracle fires firmly on `input`
  std::vector<float> output;  // as Search::answers() gave them, for the input that it saw
  // From the seed to `input`, on the declared scale.
  float l1 = 0;
  float l2 = 0;
  float linf = 0;
  Encoded input;  // the valid form
  // Where NaN or infinity first shows on `input`; the layer is empty if it does not.
  std::uint32_t bad_model = 0;
  std::string bad_layer;

  float strangeness = 0;  // of `input`, where the trial has a validity score
  Twin twin;
  std::vector<MutationStep> mutations;

  bool resembles_data() const { return strangeness <= 1; }
  bool non_finite() const { return !bad_layer.empty(); }

  bool operator==(const Finding&) const = default;
};

}  // namespace dxrun
