#pragma once

#include <optional>
#include <string>

#include "base/table.hpp"
#include "search/task.hpp"

namespace dxrun {

struct Measure {
  std::string label;
  std::shared_ptr<const Criterion> criterion;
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

  Task task(std::size_t position, std::span<const Bitmap> covered, std::uint64_t allowance) const {
    const auto seed = (*seeds)[position];
    return {&method, data.get(), seed, covered, rng.stream("search").stream(seed), allowance};
  }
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
  // The guide's items, summed over the models.
  std::uint64_t covered = 0;
  std::uint64_t total = 0;

  void add(const Outcome& outcome);
};

// One measure of one model.
struct Coverage {
  std::uint64_t seeds = 0;
  std::uint64_t findings = 0;
  std::uint64_t both = 0;
  std::uint64_t total = 0;
};

struct TrialResult {
  std::size_t index = 0;  // its row in /trials
  Trial trial;
  Tally tally;
  std::vector<std::vector<Coverage>> coverage;  // [model][measure]
  // The share of the guide's items covered in each model, by inputs as the search saw them.
  std::vector<double> guide_coverage;
};

}  // namespace dxrun
