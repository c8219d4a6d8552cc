#pragma once

#include "study/gate/condition.hpp"
#include "study/gate/evidence.hpp"
#include "study/gate/layers.hpp"

namespace dxrun {

// All that the gate has learnt of one candidate.
struct Assessment {
  Trial trial;  // its models are the reference and the candidate
  bool is_identical = false;
  std::vector<Condition> conditions;  // the clean one first
  std::size_t repeats = 0;            // rows that equal an earlier one
  std::size_t seeds = 0;              // inputs that corruptions and the search could take
  std::vector<std::string> not_tried;
  std::vector<SampledOutput> worst;  // the clean inputs on which the two differ most
  LayerComparison layers;

  const Condition& clean() const { return conditions.front(); }
  std::string verdict() const;
};

// Collective. It gathers evidence until the verdict is decided, or there is no more.
Assessment assess(StudyContext& context, Trial trial, std::span<const Corruption> corruptions,
                  const GateLimits& limits);

}  // namespace dxrun
