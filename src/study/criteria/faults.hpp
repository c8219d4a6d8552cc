#pragma once

#include <map>

#include "base/files.hpp"
#include "study/criteria/input_pool.hpp"

namespace dxrun {

inline constexpr const char* kErrors = "errors";
inline constexpr const char* kClassPairs = "class_pairs";
inline constexpr const char* kFaultClusters = "fault_clusters";

// A model's mispredicted inputs, grouped by their likely cause (Aghababaeyan et al. 2023): for each
// such row of the seeds' split, its cluster, or -1 where it is in none.
using FaultClusters = std::map<std::uint32_t, std::int64_t>;

// From a CSV file with the columns index and cluster. Throws an InputError.
FaultClusters read_fault_clusters(const fs::path& path);

// One way to tell a model's faults apart.
struct Faults {
  std::string kind;                    // one of the three above
  std::string labelling;               // empty for the split's own labels
  std::vector<std::int64_t> of_input;  // -1 where an input of the pool shows none

  std::string name() const { return labelling.empty() ? kind : kind + " " + labelling; }
};

// A study's options `clusters` and `labellings`.
class FaultDefinitions {
 public:
  FaultDefinitions() = default;
  explicit FaultDefinitions(Options& study);

  void prepare(Experiment& experiment, Options& study) const;
  std::string content_hash() const;
  // Null where the model has none.
  const FaultClusters* clusters_of(const Model& model) const;
  // These two take a pool of the split's seeds, with the model's class for each input.
  // Why the clusters are not this model's, or else nothing.
  std::string misfit(const InputPool& pool, const Dataset& split, const Model& model,
                     std::span<const int> answers) const;
  // Only originals are in clusters.
  std::vector<Faults> of(const InputPool& pool, const Dataset& split, const Model& model,
                         std::span<const int> answers) const;

 private:
  // The classes that are right for an input, by its name. With none, it is never an error.
  using Labelling = std::map<std::string, std::vector<int>>;

  std::map<std::string, FaultClusters> clusters_;  // by model
  std::map<std::string, Labelling> labellings_;
};

}  // namespace dxrun
