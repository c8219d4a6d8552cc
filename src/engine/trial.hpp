#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/table.hpp"
#include "search/task.hpp"

namespace dxrun {

struct Measure {
  std::string label;
  CriterionSetup setup;
  bool by_layer = false;
};

class BatcherCache;

// What a trial's searches add up to, in seed order.
struct Tally {
  std::uint64_t seeds = 0;
  std::uint64_t already_differ = 0;
  std::uint64_t found = 0;
  std::uint64_t confirmed = 0;   // of those found
  std::uint64_t valid = 0;       // of those confirmed
  std::uint64_t non_finite = 0;  // of all findings
  std::uint64_t steps = 0;
  std::uint64_t passes = 0;
  double l1 = 0;  // summed over those found
  double seconds = 0;
  // Up to and including the search that found the first difference; 0 before there is one.
  std::uint64_t steps_to_first = 0;
  double seconds_to_first = 0;

  void add(const Outcome& outcome);
  std::uint64_t findings() const { return found + already_differ; }
};

// The first limit that is reached ends a trial.
struct Budget {
  std::uint64_t passes = kUnlimited;
  std::uint64_t findings = kUnlimited;
  std::optional<double> coverage;  // of the guide, in every model

  // Searches count in seed order for as long as they fit. The first that does not fit opens the
  // next round, where it knows exactly what is left; so a budget is never exceeded.
  bool admits(const Tally& tally, std::size_t position, std::uint64_t cost) const {
    return tally.seeds == position && tally.found < findings && cost <= passes - tally.passes;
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
  std::vector<Measure> measures;
  std::size_t round_size = 1;
  Budget budget;
  Rng rng;  // the repetition's

  bool needs_inputs = true;     // of its findings, after the search
  bool confirmed_only = false;  // measures leave the other findings out
  std::size_t equal_size = 0;   // findings in the suite of equal size; 0 for no such suite

  // Numbers that a study wants of the findings, worked out beside the measures. May be empty.
  std::function<std::vector<double>(BatcherCache&, const Trial&, std::span<const Finding>)>
      analysis;

  // What it costs to ask about one input.
  std::uint64_t least_passes() const { return models.size() * (1 + method.oracle->twins()); }
  // The position after the last seed of the next round.
  std::size_t round_end(const Tally& tally) const {
    return std::min(tally.seeds + round_size, seeds->size());
  }
  Task task(std::size_t position, std::span<const ModelCoverage> guides,
            std::uint64_t allowance) const {
    const auto seed = (*seeds)[position];
    return {&method,   data.get(), seed, guides, rng.stream("search").stream(seed),
            allowance, position};
  }
  // A short hash of the data and the seeds on offer, in their order.
  std::string seed_list() const;
};

// The sets of inputs that a measure scores. The last is the first confirmed findings, as many as
// Trial::equal_size.
enum SuiteKind : std::uint8_t { kSeeds, kFindings, kBoth, kEqual, kSuiteKinds };

// One measure of one model, or of one of its layers. The arrays are by SuiteKind.
struct Coverage {
  std::uint64_t measure = 0;
  std::int64_t layer = -1;
  std::uint64_t total = 0;
  std::array<double, kSuiteKinds> covered{kNoValue, kNoValue, kNoValue, kNoValue};
  std::array<std::uint64_t, kSuiteKinds> non_finite{};  // inputs, which cover nothing
  std::array<std::uint64_t, kSuiteKinds> unscored{};    // inputs whose surprise is in no bucket
};

enum class TrialState : std::uint8_t { kWaiting, kUnderWay, kFinished, kFinishedLocally };

struct TrialResult {
  std::size_t index = 0;  // its row in /trials
  Trial trial;
  Tally tally;
  std::vector<std::vector<Coverage>> coverage;  // [model][measure], then any rows by layer
  std::vector<Score>
      guided;  // the guide's coverage of each model, by inputs as the search saw them

  std::vector<double> analysis;
  std::vector<float> notes;  // of its searches, in seed order
  TrialState state = TrialState::kWaiting;

  Score guided_in_all() const;
  // In every model that has items.
  bool guide_reached(double share) const;
};

// What rank 0 knows of a trial beyond its result.
struct History {
  struct Point {
    std::uint64_t seeds, steps, found, confirmed;
    double covered;
  };

  struct Record {
    std::uint64_t place;  // in the journal
    std::uint64_t rows;
  };

  std::vector<Record> findings;
  std::uint64_t rows = 0;
  std::vector<std::uint64_t> additions_at;
  std::vector<Point> curve;
};

}  // namespace dxrun
