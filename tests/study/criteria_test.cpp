#include <cmath>
#include <numbers>
#include <numeric>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "coverage/confidence.hpp"
#include "coverage/geometry/diversity.hpp"
#include "data/formats/array.hpp"
#include "data/formats/csv.hpp"
#include "golden.hpp"
#include "study/criteria/model_mutants.hpp"
#include "study/criteria/orders.hpp"
#include "study/criteria/random_suites.hpp"
#include "study/criteria/suite_scorers.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

using Catch::Approx;

InputPool pool_with_labels(const std::vector<double>& labels) {
  Dataset data{Shape{1, 1, 1}};
  for (const double label : labels) data.add(std::vector<std::uint8_t>{0}, label);
  return pool_of(data);
}

// Each neuron's incoming weights, and then its bias.
std::vector<std::vector<float>> neurons_in(const Graph& graph) {
  std::vector<std::vector<float>> neurons;
  for (const auto id : graph.weighted()) {
    const auto& node = graph[id];
    const auto each = node.weights.size() / node.bias.size();
    for (std::size_t i = 0; i < node.bias.size(); ++i) {
      const auto weights = std::span{node.weights}.subspan(i * each, each);
      neurons.emplace_back(weights.begin(), weights.end()).push_back(node.bias[i]);
    }
  }
  return neurons;
}

}  // namespace

TEST_CASE("each mutation operator changes as many neurons as its share says, as its name says") {
  const auto graph = test::small_trial("name = 'none'").models.front()->graph;
  const auto before = neurons_in(graph);
  const auto key = GENERATE(1U, 2U, 3U);
  const auto changes = [&](MutationOperator change, double share) {
    const auto after = neurons_in(mutated(graph, change, share, Rng{key}));
    std::vector<std::pair<std::vector<float>, std::vector<float>>> pairs;
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (before[i] != after[i]) pairs.emplace_back(before[i], after[i]);
    }
    return pairs;
  };
  for (const auto change : {MutationOperator::kWeightShuffling, MutationOperator::kNeuronBlocking,
                            MutationOperator::kActivationInverse}) {
    CHECK(changes(change, 1e-9).size() == 1);
    CHECK(changes(change, 0.25).size() == before.size() / 4);
  }
  for (const auto& [from, to] : changes(MutationOperator::kWeightShuffling, 0.25))
    CHECK((std::ranges::is_permutation(from, to) && from.back() == to.back()));
  for (const auto& [from, to] : changes(MutationOperator::kNeuronBlocking, 0.25))
    CHECK(to == std::vector<float>(from.size()));
  for (const auto& [from, to] : changes(MutationOperator::kActivationInverse, 0.25))
    CHECK(std::ranges::equal(from, to, {}, std::negate{}));
  const auto switched = changes(MutationOperator::kNeuronSwitch, 1e-9);
  REQUIRE(switched.size() == 2);
  CHECK((switched[0].first == switched[1].second && switched[1].first == switched[0].second));

  Sample squares;
  for (const auto& [from, to] : changes(MutationOperator::kGaussianFuzzing, 1)) {
    CHECK(from.back() == to.back());
    for (std::size_t i = 0; i + 1 < from.size(); ++i)
      squares.push_back(std::pow((to[i] / from[i]) - 1, 2));
  }
  CHECK(std::sqrt(mean(squares)) == Approx(0.5).margin(0.06));
}

TEST_CASE(
    "the mutation score counts (mutant, class) pairs, on the inputs that the model gets right") {
  const std::vector<std::vector<int>> answers{{0, 0, 1, 2, 2}, {1, 1, 1, 2, 0}, {0, 2, 0, 2, 0}};
  const auto labelled = pool_with_labels({0, 0, 1, 2, 1});
  CHECK(mutation_scorer(labelled, answers, 3)(labelled.seeds) == Approx(100 * 3 / 6.0));
  const auto findings = pool_with_labels(Sample(5, kNoValue));
  CHECK(mutation_scorer(findings, answers, 3)(findings.seeds) == Approx(100 * 5 / 6.0));
}

TEST_CASE("the stored subsets have the stored numbers of fault clusters", "[golden]") {
  const std::string subject =
      GENERATE("mnist_lenet1", "mnist_lenet5", "cifar10_resnet20", "cifar10_conv12");
  test::Golden::find();
  const auto file = [&](const std::string& ending) {
    return Catalogue{}.find("diversity/" + subject + ending).value_or("");
  };
  Faults faults{.of_input = std::vector<std::int64_t>(10'000, -1)};
  for (const auto& [row, cluster] : read_fault_clusters(file("_faults.csv")))
    faults.of_input[row] = cluster;
  const auto score = fault_scorer(faults);
  const auto bytes = read_maybe_gzipped(file("_subsets.npy.gz"));
  const auto subsets = parse_array(bytes, "");
  const Csv stored{read_file(file("_scores.csv")), "", {}};
  REQUIRE(stored.rows() == 300);
  for (std::size_t row = 0, next = 0; row < stored.rows(); ++row) {
    const auto cell = [&](const char* column) {
      return std::stoi(std::string{stored.cell(row, stored.column(column))});
    };
    std::vector<std::uint32_t> suite(cell("size"));
    for (auto& input : suite) input = static_cast<std::uint32_t>(subsets.number(next++, 0));
    CHECK(score(suite) == cell("faults"));
  }
}

TEST_CASE("the additional method takes what adds most, and then follows the totals") {
  const std::vector<std::optional<Observation>> inputs{
      Observation{{0, 1}},    Observation{{0, 1, 2}}, std::nullopt,    Observation{{3}},
      Observation{{1, 2, 4}}, Observation{{2}},       Observation{{3}}};
  const auto seen = to_vector(inputs, [](const auto& one) { return one ? &*one : nullptr; });
  const auto blank = control(toml_table({{"name", "placebo"}}))->start({NeuronLayout{}});
  CHECK(order_by(gains_alone(seen, *blank)) == Order{1, 4, 0, 3, 5, 6, 2});
  CHECK(order_by_additional(seen, *blank) == Order{1, 3, 4, 0, 5, 6, 2});
  CHECK(mean({apfd_term(0, 5), apfd_term(2, 5)}) == Approx(0.7));
}

TEST_CASE("a model's confidence keeps its order where the top probability rounds to 1") {
  const Confidence unsure{std::vector{0.0F, std::numbers::ln2_v<float>, 0.0F}};
  CHECK(unsure.doubt() == Approx(0.5));
  CHECK(unsure.gini() == Approx(0.625));
  CHECK(unsure.entropy() == Approx(1.5 * std::numbers::ln2));
  CHECK(unsure.closeness() == Approx(0.75));
  for (const auto of :
       {&Confidence::doubt, &Confidence::gini, &Confidence::entropy, &Confidence::closeness})
    CHECK((Confidence{std::vector{0.0F, 60.0F}}.*of)() >
          (Confidence{std::vector{0.0F, 61.0F}}.*of)());
}

TEST_CASE("geometric diversity is the log of the squared volume, and keeps its sign") {
  // Scaled, the inputs are (0, 0, 0), (1, 0.5, 0), (0.5, 1, 0) and (1, 0.5, 0).
  const GeometricDiversity diversity{{1, 0, 7, 3, 2, 7, 2, 4, 7, 3, 2, 7}, 3};
  CHECK(diversity.of(std::vector{1U, 2U}) == Approx(2 * std::log(0.75)));
  CHECK(diversity.of(std::vector{0U, 2U}) < -1e300);
  CHECK(std::isnan(diversity.of(std::vector{1U, 2U, 3U})));
}

TEST_CASE("the interval from random halves covers the true rho, however much the suites overlap") {
  // Each input has two numbers with a correlation of 0.6, and so have a suite's two sums.
  const double truth = 6 / std::numbers::pi * std::asin(0.6 / 2);
  const RandomSuites suites{{20}, 300, 10};
  const auto pool = pool_with_labels(Sample(120));
  int covered = 0;
  constexpr int kPools = 60;
  for (int key = 0; key < kPools; ++key) {
    Rng rng(key);
    Sample x;
    Sample y;
    while (x.size() < pool.seeds.size()) {
      x.push_back(rng.uniform(-1, 1));
      y.push_back((0.6 * x.back()) + (0.8 * rng.uniform(-1, 1)));
    }
    const auto sums = [&](const Sample& values) {
      return suites.scores(pool, SuiteDraw::kRandom, {}, rng.stream("suites"), [&](SuiteRows rows) {
        return std::transform_reduce(rows.begin(), rows.end(), 0.0, std::plus{},
                                     [&](auto row) { return values[row]; });
      });
    };
    const auto a = sums(x);
    const auto b = sums(y);
    Sample estimates;
    while (estimates.size() < suites.halves)
      estimates.push_back(
          spearman(suites.group(a, 0, estimates.size()), suites.group(b, 0, estimates.size())));
    const auto [low, high] = half_sample_interval(estimates);
    covered += low < truth && truth < high && high - low < 0.6 ? 1 : 0;
  }
  CHECK(covered >= 0.9 * kPools);
}

}  // namespace dxrun
