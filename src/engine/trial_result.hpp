#pragma once

#include <algorithm>
#include <array>

#include "engine/measuring/yield.hpp"

namespace dxrun {

// The sets of inputs that a measure scores. The last is the first confirmed findings, as many as
// Measuring::equal_size.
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

enum class TrialState : std::uint8_t { kWaiting, kUnderWay, kFinished };

struct TrialResult {
  std::size_t index = 0;  // its row in /trials
  Trial trial;
  Tally tally;
  std::vector<std::vector<Coverage>> coverage;  // [model][measure], then any rows by layer
  std::vector<Score> guided;  // the guide's coverage by model, of inputs as the search saw them

  Yield yield;
  std::vector<RawInput> raw_inputs;  // of its searches, in seed order
  TrialState state = TrialState::kWaiting;

  // Findings from seeds that some model had wrong already. NaN where seeds have no known class.
  double already_wrong() const {
    const bool known = trial.data->labelled() && trial.models.front()->graph.output().has_classes();
    return known ? tally.already_wrong : kNoValue;
  }
  Score guided_in_all() const {
    Score sum;
    for (const auto& score : guided) sum = {sum.covered + score.covered, sum.total + score.total};
    return sum;
  }
  // In every model that has items.
  bool guide_reached(double share) const {
    return std::ranges::none_of(guided, [&](const Score& score) { return score.share() < share; });
  }
};

// A stage's trials have consecutive indices.
inline TrialResult& result_in(std::span<TrialResult> stage, std::size_t trial) {
  return stage[trial - stage.front().index];
}

}  // namespace dxrun
