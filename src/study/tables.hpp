#pragma once

#include "study/experiment.hpp"
#include "study/statistics.hpp"

namespace dxrun {

// One arm's trials, by repetition.
struct ArmResults {
  const Arm& arm;
  Row label;  // the columns that tell this arm from the others
  std::span<const TrialResult> trials;

  template <class Of>
  Sample sample(Of of) const {
    Sample values;
    for (const auto& trial : trials) values.push_back(static_cast<double>(of(trial)));
    return values;
  }
  Sample sample(std::uint64_t Tally::* count) const {
    return sample([=](const TrialResult& trial) { return trial.tally.*count; });
  }
};

// The columns that tell the arms apart: the settings in `shown`, and as many varied keys as it
// takes.
std::vector<Row> arm_labels(std::span<const Arm> arms, const std::vector<std::string>& shown);

// Groups the results of experiment.trials().
std::vector<ArmResults> by_arm(const Experiment& experiment, std::span<const TrialResult> results,
                               const std::vector<std::string>& shown);

// The mean over a trial's models of the percentage that a suite covers.
double percent_covered(const TrialResult& result, std::size_t measure,
                       std::uint64_t Coverage::* suite);

}  // namespace dxrun
