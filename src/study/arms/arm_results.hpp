#pragma once

#include "engine/trial_result.hpp"
#include "experiment/experiment.hpp"
#include "study/analysis/statistics.hpp"

namespace dxrun {

// One arm's trials, by repetition.
struct ArmResults {
  const Arm& arm;
  Row label;  // the columns that tell this arm from the others
  std::span<const TrialResult> trials;

  Sample sample(const auto& of) const { return sample_over(trials, of); }
  Sample sample(std::uint64_t Tally::* count) const {
    return sample([=](const TrialResult& trial) { return trial.tally.*count; });
  }
};

// The short name under which a setting is shown.
std::string column_for(const std::string& path);

// The columns that tell the arms apart: the settings in `shown`, and as many varied keys as it
// takes.
std::vector<Row> arm_labels(std::span<const Arm> arms, const std::vector<std::string>& shown);

// Groups the results of experiment.trials().
std::vector<ArmResults> by_arm(const Experiment& experiment, std::span<const TrialResult> results,
                               const std::vector<std::string>& shown);

// Sets of arms, by index, that differ in nothing but the setting at `path`.
std::vector<std::vector<std::size_t>> arms_along(std::span<const Arm> arms,
                                                 const std::string& path);

// A label as one line of text, without the column for `path`.
std::string describe(const Row& label, const std::string& path = "");

// A study at equal cost says so where some trials did not use their budget.
void note_spare_passes(std::span<const TrialResult> results, Table& table);

// Whether two arms spent the same passes in each repetition, to within one step.
bool spent_alike(std::span<const TrialResult> ours, std::span<const TrialResult> theirs);

// "3 repetitions".
std::string repetitions_of(const Experiment& experiment);

// Completes the title, and adds hints that name the label's columns and the compared one.
void finish_table(Table& table, const Experiment& experiment, const Row& label,
                  const std::string& compared, const std::string& average = "mean and range");

// The mean over a trial's models of the percentage of the guide's items that the search covered,
// or of its count where it has no total.
double percent_guided(const TrialResult& result);

// The percentage of a model's items that a suite covers, or its count where the criterion has no
// total. Without a model, it is the mean over the models that have items.
double coverage_of(const TrialResult& result, std::size_t measure, SuiteKind suite,
                   std::optional<std::size_t> model);
// The points by which seeds and findings cover more of the first measure, in the shared models.
double coverage_gain(const TrialResult& ours, const TrialResult& baseline);

}  // namespace dxrun
