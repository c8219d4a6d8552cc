#pragma once

#include <optional>
#include <string>

#include "base/table.hpp"
#include "engine/tally.hpp"

namespace dxrun {

struct Measure {
  std::string label;
  CriterionSetup setup;
  bool by_layer = false;
};

// What is worked out from a trial's seeds and findings, once it has been searched.
struct Measuring {
  std::vector<Measure> measures;
  bool confirmed_only = false;  // measures leave the other findings out
  std::size_t equal_size = 0;   // findings in the suite of equal size; 0 for no such suite
};

// The first limit that is reached ends a trial.
struct Budget {
  std::uint64_t passes = kUnlimited;
  std::uint64_t findings = kUnlimited;
  std::optional<double> coverage;    // of the guide, in every model
  std::uint64_t steps = kUnlimited;  // only a study sets it; the search that reaches it is the last

  // Searches count in seed order for as long as they fit. The first that does not fit opens the
  // next round, where it knows exactly what is left; so a budget is never exceeded.
  bool admits(const Tally& tally, std::uint64_t cost) const {
    return tally.found < findings && tally.steps < steps && cost <= passes - tally.passes;
  }
};

// One arm in one repetition.
struct Trial {
  std::string arm;
  int repetition = 0;
  Row varied;
  Method method;
  Models models;
  std::string split;
  std::shared_ptr<const Dataset> data;
  std::shared_ptr<const std::vector<std::uint32_t>> seeds;  // rows of the data, in search order
  Measuring measuring;
  std::size_t round_size = 1;
  Budget budget;
  Rng rng;  // the repetition's

  // What it costs to ask about one input.
  std::uint64_t least_passes() const { return models.size() * (1 + method.oracle->twins()); }
  // One for each seed, and then with a corpus one for each entry that is picked.
  std::size_t searches() const;
  // The position after the last search of the next round. Seeds and entries never share one.
  std::size_t round_end(const Tally& tally) const {
    return std::min(tally.searches() + round_size,
                    tally.seeds < seeds->size() ? seeds->size() : searches());
  }
  // Of a seed.
  Task task(std::size_t position, std::span<const ModelCoverage> guides,
            std::uint64_t allowance) const {
    const auto seed = (*seeds)[position];
    return {&method,   data.get(), seed, guides, rng.stream("search").stream(seed),
            allowance, position};
  }
  // A short hash of the data and the seeds on offer, in their order.
  std::string seed_list() const;
};

}  // namespace dxrun
