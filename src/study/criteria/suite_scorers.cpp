#include "study/criteria/suite_scorers.hpp"

#include <cmath>

#include "config/options.hpp"
#include "coverage/geometry/diversity.hpp"
#include "data/formats/csv.hpp"
#include "data/formats/numbers.hpp"
#include "search/reader.hpp"
#include "study/criteria/model_mutants.hpp"

namespace dxrun {
namespace {

using ItemsByInput = std::vector<std::vector<std::size_t>>;

SuiteScorer counting(ItemsByInput items, double worth = 1) {
  return [items = std::move(items), worth](SuiteRows suite) {
    return worth * distinct_items(items, suite);
  };
}

bool is_mispredicted(const InputPool& pool, std::size_t input, int answer) {
  return pool.inputs.label(input) >= 0 && pool.inputs.label(input) != answer;
}

}  // namespace

FaultClusters read_fault_clusters(const fs::path& path) {
  constexpr std::size_t kMostBytes = 100'000'000;
  const Csv csv{read_maybe_gzipped(path, kMostBytes), path.string(), {}};
  const auto index = csv.column("index");
  const auto cluster = csv.column("cluster");
  const char decimal = csv.decimal_mark({index, cluster});
  FaultClusters clusters;
  for (std::size_t row = 0; row < csv.rows(); ++row) {
    const auto whole = [&](std::size_t column, int least) {
      const auto number = parse_number(csv.cell(row, column), decimal);
      if (!number || *number != std::floor(*number) || *number < least || *number > kLargest)
        throw InputError{"{}: must be a whole number from {}", csv.describe(row, column), least};
      return static_cast<std::int64_t>(*number);
    };
    if (!clusters.emplace(whole(index, 0), whole(cluster, -1)).second)
      throw InputError{csv.describe(row, index) + ": is listed twice"};
  }
  if (clusters.empty()) throw InputError{path.string() + ": lists no inputs"};
  return clusters;
}

SuiteScorer coverage_scorer(const ModelInputs& shown, const CriterionSetup& setup,
                            Observations seen) {
  return [seen = std::move(seen),
          blank = shown.engine.calibrations().blank(setup, shown.model).suite.get(),
          counts = setup->kind == Traits::Kind::kCount](SuiteRows rows) {
    const auto suite = blank->branch();
    for (const auto row : rows) {
      if (const auto& one = seen[row]) suite->add(*one);
    }
    return counts ? suite->score().covered : 100 * suite->score().share();
  };
}

SuiteScorer diversity_scorer(const ModelInputs& shown, const NeuronChoice& features) {
  const NeuronMap map{shown.model->graph, features};
  std::vector<float> values;
  values.reserve(shown.inputs.size() * map.layout.size());
  Activations activations;
  shown.for_each([&](const Reader& reader) {
    reader.activations(0, map, activations);
    for (const float value : activations.values) values.push_back(activations.finite ? value : 0);
  });
  return [diversity = GeometricDiversity{std::move(values), map.layout.size()}](SuiteRows rows) {
    return diversity.of(rows);
  };
}

SuiteScorer mutation_scorer(const InputPool& pool, std::span<const std::vector<int>> answers,
                            std::size_t classes) {
  const auto mutants = answers.subspan(1);
  ItemsByInput killed(pool.inputs.size());
  for (std::size_t input = 0; input < killed.size(); ++input) {
    if (const int original = answers.front()[input]; !is_mispredicted(pool, input, original))
      killed[input] = pairs_killed(input, original, classes, mutants);
  }
  return counting(std::move(killed), ratio(100, mutants.size() * classes));
}

SuiteScorer error_scorer(const InputPool& pool, std::span<const int> answers) {
  ItemsByInput errors(answers.size());
  for (std::size_t input = 0; input < errors.size(); ++input) {
    if (is_mispredicted(pool, input, answers[input])) errors[input] = {input};
  }
  return counting(std::move(errors));
}

SuiteScorer cluster_scorer(const InputPool& pool, const FaultClusters& clusters) {
  ItemsByInput faults;
  for (const auto row : pool.seeds) {
    auto& own = faults.emplace_back();
    if (const auto found = clusters.find(row); found != clusters.end() && found->second >= 0)
      own.push_back(found->second);
  }
  return counting(std::move(faults));
}

}  // namespace dxrun
