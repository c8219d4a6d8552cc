#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/table.hpp"
#include "search/task.hpp"

namespace dxrun {

struct Measure {
  std::string label;
  Yardstick yardstick;
  bool by_layer = false;
};

// The first limit that is reached ends a trial.
struct Budget {
  std::uint64_t passes = kUnlimited;
  std::uint64_t findings = kUnlimited;
  std::optional<double> coverage;  // of the guide, in every model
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

  Task task(std::size_t position, std::span<const Tracker> guides, std::uint64_t allowance) const {
    const auto seed = (*seeds)[position];
    return {&method,   data.get(), seed, guides, rng.stream("search").stream(seed),
            allowance, position};
  }
  // A short hash of the data and the seeds on offer, in their order.
  std::string seed_list() const;
};

// What a trial's searches add up to, in seed order.
struct Tally {
  std::uint64_t seeds = 0;
  std::uint64_t already_differ = 0;
  std::uint64_t found = 0;
  std::uint64_t confirmed = 0;  // of those found
  std::uint64_t steps = 0;
  std::uint64_t passes = 0;
  double l1 = 0;  // summed over those found
  double seconds = 0;
  // Up to and including the search that found the first difference; 0 before there is one.
  std::uint64_t steps_to_first = 0;
  double seconds_to_first = 0;

  void add(const Outcome& outcome);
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

struct TrialResult {
  std::size_t index = 0;  // its row in /trials
  Trial trial;
  Tally tally;
  std::vector<std::vector<Coverage>> coverage;  // [model][measure], then any rows by layer
  std::vector<Score>
      guided;  // the guide's coverage of each model, by inputs as the search saw them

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

  std::vector<std::uint64_t> findings_at;  // in the journal
  std::vector<Point> curve;
};

}  // namespace dxrun
