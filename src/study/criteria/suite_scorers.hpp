// The ways to score a suite from a pool. Each looks at every input once, so a suite costs no pass.
#pragma once

#include <map>

#include "base/files.hpp"
#include "study/criteria/input_pool.hpp"

namespace dxrun {

// A model's mispredicted inputs, grouped by their likely cause (Aghababaeyan et al. 2023): for each
// such row of the seeds' split, its cluster, or -1 where it is in none.
using FaultClusters = std::map<std::uint32_t, std::int64_t>;

// From a CSV file with the columns index and cluster. Throws an InputError.
FaultClusters read_fault_clusters(const fs::path& path);

using SuiteScorer = std::function<double(SuiteRows)>;

// In percent of the items, or as a count where the criterion has no total.
SuiteScorer coverage_scorer(const ModelInputs& shown, const CriterionSetup& setup,
                            Observations seen);
SuiteScorer diversity_scorer(const ModelInputs& shown, const NeuronChoice& features);

// `answers` holds the model's class for each input, and then each mutant's. Inputs whose label the
// model misses kill nothing.
SuiteScorer mutation_scorer(const InputPool& pool, std::span<const std::vector<int>> answers,
                            std::size_t classes);
SuiteScorer error_scorer(const InputPool& pool, std::span<const int> answers);
SuiteScorer cluster_scorer(const InputPool& pool, const FaultClusters& clusters);

}  // namespace dxrun
