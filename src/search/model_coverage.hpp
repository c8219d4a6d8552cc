#pragma once

#include <algorithm>

#include "coverage/suite.hpp"
#include "search/neuron_map.hpp"

namespace dxrun {

// A suite on one model, with the way to read that model's neurons.
struct ModelCoverage {
  std::shared_ptr<const NeuronMap> neurons;
  std::unique_ptr<Suite> suite;
  std::vector<std::uint32_t> hits;  // inputs that covered each item; empty unless count_hits()
  std::uint32_t most_hits = 0;

  ModelCoverage branch() const { return {neurons, suite->branch(), hits, most_hits}; }
  void count_hits() { hits.resize(suite->bitmap()->size()); }

  void add(const Observation& observation) {
    suite->add(observation);
    if (hits.empty()) return;
    for (const auto item : observation.items) most_hits = std::max(most_hits, ++hits[item]);
  }
};

// What a search adds to its trial's guide.
struct Addition {
  std::uint32_t model = 0;
  Observation observation;
};

}  // namespace dxrun
