#include "study/criteria/suite_scorers.hpp"

#include <cmath>

#include "base/bytes.hpp"
#include "coverage/geometry/diversity.hpp"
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

std::size_t hash_of_row(const Dataset& inputs, std::size_t row) {
  return std::hash<Bytes>{}(to_bytes(inputs.encoded(row)));
}

}  // namespace

SuiteScorer coverage_scorer(const ModelInputs& shown, const CriterionSetup& setup,
                            Observations seen) {
  return [seen = std::move(seen),
          blank = shown.engine.calibrations().blank(setup, shown.model).suite.get(),
          counts = setup->kind == Traits::Kind::kCount](SuiteRows rows) {
    std::vector<const Observation*> inputs;
    for (const auto row : rows) {
      if (const auto& one = seen[row]) inputs.push_back(&*one);
    }
    const auto score = blank->score_with(inputs);
    return counts ? score.covered : 100 * score.share();
  };
}

SuiteScorer summed_scorer(const Observations& seen) {
  auto scores = sample_over(seen, [](const auto& one) {
    return one && std::isfinite(one->surprise) ? one->surprise : kNoValue;
  });
  std::ranges::replace_if(scores, [](double score) { return std::isnan(score); }, mean(scores));
  return [scores = std::move(scores)](SuiteRows rows) {
    double sum = 0;
    for (const auto row : rows) sum += scores[row];
    return sum;
  };
}

SuiteScorer doubt_bucket_scorer(const Sample& doubts) {
  return counting(to_vector(doubts, [](double doubt) {
    return std::isnan(doubt) ? std::vector<std::size_t>{}
                             : std::vector{static_cast<std::size_t>(1000 * doubt)};
  }));
}

SuiteScorer distinct_input_scorer(const Dataset& inputs) {
  return counting(to_vector(indices_below(inputs.size()),
                            [&](auto row) { return std::vector{hash_of_row(inputs, row)}; }));
}

SuiteScorer diversity_scorer(const ModelInputs& shown, const NeuronChoice& features) {
  const NeuronMap map{shown.model->graph, features};
  std::vector<float> values;
  values.reserve(shown.inputs.size() * map.layout.size());
  std::map<std::size_t, std::uint32_t> by_hash;
  PoolRows first_alike;  // for each input, the first with the same features
  Activations activations;
  shown.for_each([&](const Reader& reader) {
    reader.activations(0, map, activations);
    for (const float value : activations.values) values.push_back(activations.finite ? value : 0);
    const auto hash = std::hash<Bytes>{}(to_bytes(activations.values));
    first_alike.push_back(by_hash.try_emplace(hash, first_alike.size()).first->second);
  });
  return [diversity = GeometricDiversity{std::move(values), map.layout.size()},
          first_alike = std::move(first_alike)](SuiteRows rows) {
    auto distinct = to_vector(rows, [&](auto row) { return first_alike[row]; });
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
    return diversity.of(distinct);
  };
}

SuiteScorer mutation_scorer(const InputPool& pool, std::span<const std::vector<int>> answers,
                            std::size_t classes) {
  const auto mutants = answers.subspan(1);
  ItemsByInput killed(pool.inputs.size());
  for (std::size_t input = 0; input < pool.originals; ++input) {
    const int original = answers.front()[input];
    if (const int label = pool.inputs.label(input); label < 0 || label == original)
      killed[input] = pairs_killed(input, original, classes, mutants);
  }
  return counting(std::move(killed), ratio(100, mutants.size() * classes));
}

SuiteScorer fault_scorer(const Faults& faults) {
  return counting(to_vector(faults.of_input, [](std::int64_t fault) {
    return fault < 0 ? std::vector<std::size_t>{} : std::vector{static_cast<std::size_t>(fault)};
  }));
}

}  // namespace dxrun
