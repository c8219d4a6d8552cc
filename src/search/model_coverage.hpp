#pragma once

#include <algorithm>

#include "coverage/suite.hpp"
#include "search/fuzzing/corpus.hpp"
#include "search/neuron_map.hpp"

namespace dxrun {

// A suite on one model, with the way to read that model's neurons.
struct ModelCoverage {
  std::shared_ptr<const NeuronMap> neurons;
  std::unique_ptr<Suite> suite;
  std::vector<std::uint32_t> hits;  // inputs that covered each item; empty unless count_hits()
  std::uint32_t most_hits = 0;

  const Suite* blank = nullptr;  // the empty suite that it has branched from

  ModelCoverage branch() const {
    return {neurons, suite->branch(), hits, most_hits, blank != nullptr ? blank : suite.get()};
  }
  void count_hits() { hits.resize(suite->bitmap()->size()); }

  void add(const Observation& observation) {
    suite->add(observation);
    if (hits.empty()) return;
    for (const auto item : observation.items) most_hits = std::max(most_hits, ++hits[item]);
  }
};

// What a search adds to its trial's guide, or else changes in its corpus.
struct Addition {
  std::uint32_t model = 0;
  Observation observation;
  CorpusChange corpus;
};

}  // namespace dxrun
