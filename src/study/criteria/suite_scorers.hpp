// The ways to score a suite from a pool. Each looks at every input once, so a suite costs no pass.
#pragma once

#include "study/criteria/faults.hpp"

namespace dxrun {

using SuiteScorer = std::function<double(SuiteRows)>;

// In percent of the items, or as a count where the criterion has no total.
SuiteScorer coverage_scorer(const ModelInputs& shown, const CriterionSetup& setup,
                            Observations seen);
// The sum of the inputs' surprises. One that has no finite surprise counts as the pool's mean.
SuiteScorer summed_scorer(const Observations& seen);
// How many of 1,000 equal buckets the inputs' doubts lie in, as a criterion of surprise counts.
SuiteScorer doubt_bucket_scorer(const Sample& doubts);
SuiteScorer distinct_input_scorer(const Dataset& inputs);
// A copy spans no volume, and would make any suite's score minus infinity. So it is left out.
SuiteScorer diversity_scorer(const ModelInputs& shown, const NeuronChoice& features);

// `answers` holds the model's class for each original, and then each mutant's. Inputs whose label
// the model misses kill nothing.
SuiteScorer mutation_scorer(const InputPool& pool, std::span<const std::vector<int>> answers,
                            std::size_t classes);
SuiteScorer fault_scorer(const Faults& faults);

}  // namespace dxrun
