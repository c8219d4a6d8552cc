#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "search/strategies/dlfuzz_strategies.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

Trial trial_of(const std::string& options,
               const std::string& guide = "name = 'nc', threshold = 0.4") {
  auto trial = test::small_trial("name = 'dlfuzz', " + options, "name = 'none'", guide);
  trial.models.resize(1);
  trial.method.oracle = test::make(oracles(), "name = 'changed'", OracleContext{});
  return trial;
}

// What a strategy chooses on the first seed, over many draws, after the guide has seen `hits`.
class Chooser final : public Generator {
 public:
  Chooser(const std::string& keys, const Criterion* guide, Mode mode) {
    Problems problems;
    Options options{test::table_of(keys), "", problems};
    strategies_ = std::make_unique<Strategies>(
        options, ArmContext{FreeWalk{}, guide, test::table_of("threshold = 0.4, scaled = true")},
        mode);
    problems.throw_if_any();
    traits = {.handles_seed = true, .counts_hits = true};
  }

  Routine search(Search& search) const override {
    co_await search.evaluate(search.seed());
    now = search.guide().activations(0);
    for (Rng rng; choices.size() < 2000;) choices.push_back(strategies_->choose(search, 0, rng));
  }

  mutable Activations now;
  mutable std::vector<Strategies::Choice> choices;

 private:
  std::unique_ptr<Strategies> strategies_;
};

std::shared_ptr<const Chooser> choose(const std::string& keys,
                                      const std::vector<std::size_t>& hits = {},
                                      Mode mode = Mode::kSound) {
  auto trial = trial_of("lambda = 1");
  const auto chooser =
      std::make_shared<const Chooser>(keys, trial.method.guide.criterion.get(), mode);
  trial.method.generator = chooser;
  Calibrations calibrations;
  auto coverage = calibrations.start(trial.method.guide, trial.models[0]);
  coverage.count_hits();
  coverage.add({hits});
  BatcherCache{lanes_backend()}
      .batcher(trial.models)
      .run(std::vector{trial.task(0, {&coverage, 1}, kUnlimited)});
  return chooser;
}

std::map<std::size_t, double> shares(const Chooser& chooser) {
  std::map<std::size_t, double> by_item;
  for (const auto& choice : chooser.choices) by_item[choice.aims.at(0).goal.item] += 1.0 / 2000;
  return by_item;
}

}  // namespace

TEST_CASE("neurons are drawn in proportion to their hits, or to what they lack of the most") {
  auto often = shares(*choose("neurons = 1, strategies = ['often']", {7, 7, 7, 9}));
  CHECK(often.size() == 2);
  CHECK(std::abs(often[7] - 0.75) < 0.04);
  std::vector<std::size_t> hits;
  for (std::size_t neuron = 0; neuron < 54; ++neuron)
    hits.resize(hits.size() + (neuron < 2 ? 3 * neuron : 4), neuron);
  auto rarely = shares(*choose("neurons = 1, strategies = ['rarely']", hits));
  CHECK(rarely.size() == 2);
  CHECK(std::abs(rarely[0] - 0.8) < 0.04);
  CHECK(choose("neurons = 5, strategies = ['often']", {7})->choices[0].aims.size() == 5);
}

TEST_CASE("the weights strategy draws from the tenth of the neurons with the largest mean weight") {
  const auto graph = trial_of("lambda = 1").models[0]->graph;
  std::map<double, std::size_t, std::greater<>> by_mean;
  for (std::size_t neuron = 0; const auto id : graph.weighted()) {
    const auto& node = graph[id];
    const auto fan_in = node.weights.size() / node.bias.size();
    for (auto first = node.weights.begin(); first != node.weights.end(); first += fan_in) {
      by_mean[std::accumulate(first, first + fan_in, 0.0) / static_cast<double>(fan_in)] = neuron++;
    }
    if (node.op == Op::kConv) neuron += node.bias.size();  // its pool
  }
  std::set<std::size_t> expected;
  for (auto next = by_mean.begin(); expected.size() < 5; ++next) expected.insert(next->second);
  std::set<std::size_t> drawn;
  const auto chooser = choose("neurons = 2, strategies = ['weights']");
  for (const auto& choice : chooser->choices)
    drawn.insert({choice.pushes.at(0).neuron, choice.pushes.at(1).neuron});
  CHECK(drawn == expected);
}

TEST_CASE("the threshold strategy pushes away from it, and in released mode silences the others") {
  const auto chooser = choose("strategies = ['often', 'threshold']");
  REQUIRE(!chooser->choices[0].pushes.empty());
  for (const auto& [neuron, weight, before_relu] : chooser->choices[0].pushes) {
    REQUIRE(neuron < 6);
    const double above = chooser->now.scaled(neuron / 3, neuron) - 0.4;
    CHECK((weight > 0 ? above > 0 && above < 0.25 : above < 0 && above > -0.2));
  }
  CHECK(chooser->choices[0].aims.size() == 5);
  CHECK(
      choose("strategies = ['often', 'threshold']", {}, Mode::kReleased)->choices[0].aims.empty());
}

TEST_CASE("released dlfuzz carries on after a finding, and sound dlfuzz stops") {
  const auto released = test::search_all(trial_of("mode = 'released', step = 0.1, max_steps = 6"));
  CHECK(std::ranges::all_of(released,
                            [](const Outcome& one) { return one.steps == 7 && one.passes == 13; }));
  CHECK(std::ranges::any_of(released, [](const Outcome& one) { return one.findings.size() > 1; }));
  auto sound = test::search_all(trial_of("step = 0.1, max_steps = 6"));
  std::erase_if(sound, [](const Outcome& one) { return one.findings.empty(); });
  REQUIRE(sound.size() > 10);
  for (const auto& outcome : sound) {
    CHECK(outcome.findings.size() == 1);
    CHECK(outcome.findings[0].confirmed);
    CHECK(outcome.steps == outcome.findings[0].step + 1);
  }
}

TEST_CASE("a mutant is queued only if it is near its seed and gains coverage") {
  const std::string mode = GENERATE("released", "sound");
  const auto most_steps = [&](const std::string& options) {
    const auto trial =
        trial_of("step = 0.005, max_steps = 2, max_entries = 4, mode = '" + mode + "', " + options,
                 "name = 'nearest', threshold = 0");
    return std::ranges::max(test::search_all(trial), {}, &Outcome::steps).steps;
  };
  CHECK(most_steps("max_distance = 1") == 4 * 3);
  CHECK(most_steps("max_distance = 0.001") == 3);
  CHECK(most_steps("max_distance = 1, min_gain = 100") == 3);
}

}  // namespace dxrun
