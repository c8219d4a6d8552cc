#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "support.hpp"

namespace dxrun {
namespace {

// Returns the evaluations.
std::uint64_t check_same_outcomes(const Trial& trial, std::size_t cached_inputs) {
  const auto expected = test::search_all(trial, 0);
  const auto outcomes = test::search_all(trial, cached_inputs);
  std::uint64_t evaluations = 0;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    CAPTURE(i);
    REQUIRE(expected[i].evaluations >= expected[i].steps);
    CHECK(outcomes[i].steps == expected[i].steps);
    CHECK(outcomes[i].passes == expected[i].passes);
    CHECK(outcomes[i].findings == expected[i].findings);
    CHECK(std::ranges::equal(
        outcomes[i].additions, expected[i].additions, {},
        [](const Addition& one) { return one.observation.items; },
        [](const Addition& one) { return one.observation.items; }));
    evaluations += outcomes[i].evaluations;
  }
  return evaluations;
}

struct Visit {
  float grey = 0;  // of the whole input
  int label = 0;   // whose gradient it takes
  bool reads_neurons = false;
};

// Makes its visits, and logs all that it is told.
class Tourist final : public Generator {
 public:
  Tourist(std::vector<Visit> visits, std::vector<float>& log)
      : visits_{std::move(visits)}, log_{log} {
    traits.handles_seed = true;
  }

  Routine search(Search& search) const override {
    std::vector<float> gradient(search.seed().size());
    for (const auto [grey, label, reads_neurons] : visits_) {
      const std::vector input(gradient.size(), grey);
      co_await search.evaluate(input);
      write(search.scores()[1]);
      if (reads_neurons) write(search.guide().activations(2).values);
      const std::vector<Term> objective(1, {0, search.graph(0).last(), label, 1});
      co_await search.gradient(objective, gradient);
      write(gradient);
    }
  }

 private:
  void write(std::span<const float> values) const {
    log_.insert(log_.end(), values.begin(), values.end());
  }

  std::vector<Visit> visits_;
  std::vector<float>& log_;
};

}  // namespace

TEST_CASE("caching passes changes no outcome") {
  const std::string generator =
      GENERATE("name = 'deepxplore', step = 0.3, max_steps = 20",
               "name = 'deepxplore', mode = 'paper', max_steps = 8",
               "name = 'deepxplore', objective = 'margin', max_steps = 20",
               "name = 'dlfuzz', step = 0.3, max_distance = 1, max_entries = 4",
               "name = 'pgd', max_steps = 12", "name = 'auto', passes = 120");
  const std::string constraint = GENERATE("name = 'light'", "name = 'blackout'");
  const std::string guide = GENERATE("name = 'nc', threshold = 0.6", "name = 'tknc'");
  CAPTURE(generator, constraint, guide);
  const bool guided =
      !generator.starts_with("name = 'pgd'") && !generator.starts_with("name = 'auto'");
  auto trial = test::small_trial(generator, constraint, guided ? guide : "name = 'none'");
  check_same_outcomes(trial, 64);
  trial.method.passes_per_seed = 50;
  check_same_outcomes(trial, 3);
}

TEST_CASE("a shift that saturates costs few evaluations") {
  const auto trial = test::small_trial("name = 'deepxplore', step = 100", "name = 'light'");
  CHECK(5 * check_same_outcomes(trial, 64) < check_same_outcomes(trial, 0));
}

TEST_CASE("what was not asked about a cached input is computed") {
  const auto [visits, evaluations] = GENERATE(table<std::vector<Visit>, std::uint64_t>({
      {{{10}, {90}, {10}, {90}}, 2},
      {{{10, 0, true}, {90}, {10, 0, true}}, 2},
      {{{10}, {90}, {10, 1}, {90}, {10, 1}}, 3},  // another gradient
      {{{10}, {90}, {10, 0, true}, {90}}, 4},     // another read, which turns the cache off
      {{{10}, {90}, {10, 1, true}}, 4},           // both
      {{{10}, {20}, {30}, {40}, {10}, {40}}, 5},  // the ring holds three
  }));
  auto trial = test::small_trial("name = 'deepxplore'");
  trial.seeds = std::make_shared<const std::vector<std::uint32_t>>(1, 0);
  std::vector<float> log;
  trial.method.generator = std::make_shared<Tourist>(visits, log);
  REQUIRE(test::search_all(trial, 0).front().evaluations == visits.size());
  const auto expected = std::exchange(log, {});
  CHECK(test::search_all(trial, 3).front().evaluations == evaluations);
  CHECK(log == expected);
}

}  // namespace dxrun
