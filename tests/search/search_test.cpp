#include <algorithm>
#include <cmath>
#include <set>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "data/catalogue/catalogue.hpp"
#include "data/words.hpp"
#include "engine/active_trial.hpp"
#include "support.hpp"

namespace dxrun {

std::unique_ptr<Generator> make_climb(Options& options, const GeneratorContext& context);

namespace {

using test::search_all;
using Floats = std::vector<float>;

Floats after_one_step(const std::string& constraint, Mode mode, const Floats& gradient,
                      float stride) {
  Floats x(4, 100);
  test::make(constraints(), constraint, ConstraintContext{{{1, 2, 2}}, mode})
      ->start(Rng{})(x, gradient, stride);
  return x;
}

std::vector<Finding> found_by(const Trial& trial) {
  std::vector<Finding> found;
  for (const auto& outcome : search_all(trial)) {
    std::ranges::copy_if(outcome.findings, std::back_inserter(found),
                         [](const Finding& f) { return f.step > 0; });
  }
  return found;
}

// One pixel p: a hidden neuron relu(p / 255 - 0.5), and the logits (1, gain * hidden).
std::shared_ptr<const Model> one_neuron(float gain) {
  Graph graph{{1, 1, 1}};
  graph.divide(255);
  graph.dense("hidden", 1);
  graph.relu();
  graph.mark_layer("hidden");
  graph.dense("logits", 2);
  graph.set_flat_weights(Floats{1, -0.5F, 0, gain, 1, 0});
  return std::make_shared<const Model>(Model{.graph = graph});
}

Trial one_pixel_trial(const std::string& mode, std::uint8_t pixel, float gain) {
  Dataset data{Shape{}};
  data.add({&pixel, 1}, 0);
  return {.method = test::method_of("name = 'deepxplore', step = 0.1, mode = '" + mode + "'",
                                    "name = 'none'", "name = 'nc'", {1, 1, 1}, 2),
          .models = {one_neuron(gain), one_neuron(0)},
          .data = std::make_shared<const Dataset>(data),
          .seeds = std::make_shared<const std::vector<std::uint32_t>>(1, 0),
          .rng = Rng{}};
}

}  // namespace

TEST_CASE("a disagreement that hangs on a near-tie is not firm") {
  const auto oracle = test::make(oracles(), "name = 'disagree'", OracleContext{});
  const auto judge = [&](const std::vector<Scores>& scores) {
    const auto verdict = oracle->judge({scores});
    return std::pair{verdict.fires, verdict.firm};
  };
  CHECK(judge({{1, 0, 0}, {2, 1, 0}}) == std::pair{false, false});
  CHECK(judge({{1, 0, 0}, {0, 1, 0}}) == std::pair{true, true});
  CHECK(judge({{1, 0, 0}, {1, 1.00005F, 0}}) == std::pair{true, false});
  CHECK(judge({{1, 0, 0}, {0, 1, 1.00005F}}) == std::pair{true, true});
}

TEST_CASE("a change of class is firm only if neither side hangs on a near-tie") {
  const auto oracle = test::make(oracles(), "name = 'changed'", OracleContext{});
  const auto judge = [&](const std::vector<Scores>& of_seed, const std::vector<Scores>& scores) {
    const auto verdict = oracle->judge({scores, of_seed});
    return std::pair{verdict.fires, verdict.firm};
  };
  CHECK(judge({{1, 0}, {0, 1}}, {{2, 0}, {0, 3}}) == std::pair{false, false});
  CHECK(judge({{1, 0}, {0, 1}}, {{2, 0}, {3, 0}}) == std::pair{true, true});
  CHECK(judge({{1, 0}}, {{1, 1.00005F}}) == std::pair{true, false});
  CHECK(judge({{1.00005F, 1}}, {{0, 1}}) == std::pair{true, false});
}

TEST_CASE("a protected feature may be spelt with separate accents, as its file's header was") {
  const OracleContext context{InputSpace::table({{"\u00e2ge", 0, 2, true}})};
  CHECK(test::make(oracles(), "name = 'fairness', protected = ['a\u0302ge']", context)->twins() ==
        3);
}

TEST_CASE("pgd keeps to its box, and under light to one shift") {
  const std::string constraint = GENERATE("none", "light");
  const auto trial = test::small_trial("name = 'pgd', epsilon = 0.2, step = 0.15",
                                       "name = '" + constraint + "'", "name = 'none'");
  const auto found = found_by(trial);
  REQUIRE(found.size() > 3);
  for (const auto& finding : found) {
    CHECK(finding.linf <= 0.2F);
    std::set<int> shifts;
    for (std::size_t i = 0; const int pixel : trial.data->encoded(finding.seed)) {
      if (const int now = finding.input[i++]; now > 0 && now < 255) shifts.insert(now - pixel);
    }
    CHECK((shifts.size() == 1) == (constraint == "light"));
  }
}

TEST_CASE("the valid form is clipped and rounded") {
  Floats valid(6);
  InputSpace{}.make_valid(Floats{-3, 0.49F, 0.5F, 254.5F, 1e30F, NAN}, valid);
  CHECK(valid == Floats{0, 0, 1, 255, 255, 0});
}

TEST_CASE("light moves by the mean, by its sign in the paper, and within its limit in sound mode") {
  const Floats gradient{1, -2, 0, 0};
  CHECK(after_one_step("name = 'light'", Mode::kReleased, gradient, 1000) == Floats(4, -150));
  CHECK(after_one_step("name = 'light'", Mode::kPaper, gradient, 10) == Floats(4, 90));
  CHECK(after_one_step("name = 'light'", Mode::kSound, gradient, 1000) == Floats(4, -27));
  CHECK(after_one_step("name = 'light', max_shift = 0.1", Mode::kReleased, gradient, 1000) ==
        Floats(4, 75));
}

TEST_CASE("blackout darkens only where the mean gradient is negative") {
  CHECK(after_one_step("name = 'blackout'", Mode::kReleased, {1, -2, 0, 0}, 10) == Floats(4, 90));
  CHECK(after_one_step("name = 'blackout'", Mode::kPaper, {1, -2, 0, 0}, 10) ==
        Floats{110, 80, 100, 100});
  CHECK(after_one_step("name = 'blackout'", Mode::kReleased, {2, -1, 0, 0}, 10) == Floats(4, 100));
}

TEST_CASE("copies of a walk draw new places, unless they are made to try out its next step") {
  const auto blackout = test::make(constraints(), "name = 'blackout', height = 1, width = 1",
                                   ConstraintContext{{{1, 6, 6}}});
  const auto walk = blackout->start(Rng{});
  const auto places = [](const std::function<Walk()>& copy) {
    std::set<Floats> seen;
    for (int step = 0; step < 20; ++step) {
      Floats x(36);
      copy()(x, Floats(36, -1), 1);
      seen.insert(x);
    }
    return seen;
  };
  const auto tried = places([&] { return walk.with_own_draws(); });
  const auto taken = places([&]() -> const Walk& { return walk; });
  CHECK(tried.size() == 1);
  CHECK(taken.size() > 10);
  CHECK(taken.contains(*tried.begin()));
}

TEST_CASE("occl keeps to the corner in released mode, and otherwise to one random place a seed") {
  const auto places = [](Mode mode) {
    const auto occl = test::make(constraints(), "name = 'occl', height = 1, width = 1",
                                 ConstraintContext{{{1, 2, 2}}, mode});
    std::set<Floats> seen;
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
      Floats x(4);
      const auto walk = occl->start(Rng{seed});
      for (int step = 0; step < 3; ++step) walk(x, Floats(4, 1), 1);
      seen.insert(x);
    }
    return seen;
  };
  CHECK(places(Mode::kReleased) == std::set<Floats>{{3, 0, 0, 0}});
  CHECK(places(Mode::kSound) ==
        std::set<Floats>{{3, 0, 0, 0}, {0, 3, 0, 0}, {0, 0, 3, 0}, {0, 0, 0, 3}});
}

TEST_CASE("only sound mode wakes a ReLU that is off") {
  // The models disagree from pixel 160 on, and have no gradient below 128.
  const auto found = found_by(one_pixel_trial("sound", 0, 8));
  REQUIRE(found.size() == 1);
  CHECK(found[0].input[0] >= 160);
  CHECK(found_by(one_pixel_trial("released", 0, 8)).empty());
}

TEST_CASE("a near-tie is an unconfirmed finding in released mode, and none in sound mode") {
  const float gain = 2.00005F;  // at pixel 255 the logits are 1 and 1.000025
  const auto released = search_all(one_pixel_trial("released", 255, gain))[0].findings;
  REQUIRE(released.size() == 1);
  CHECK(!released[0].confirmed);
  CHECK(search_all(one_pixel_trial("sound", 255, gain))[0].findings.empty());
}

TEST_CASE("a released finding out of range is stored clipped, and confirmed only by that form") {
  const auto out_of_range = search_all(one_pixel_trial("released", 250, 1.5F))[0];
  REQUIRE(out_of_range.findings.size() == 1);
  const auto& finding = out_of_range.findings[0];
  CHECK(finding.output == Floats{1, 0});
  CHECK(finding.input == std::vector<std::uint8_t>{255});
  CHECK(!finding.confirmed);
  CHECK(finding.linf == 5.0F / 255);
  CHECK(out_of_range.steps == finding.step + 1);  // confirming is not a step
  CHECK(out_of_range.passes == 2 * (out_of_range.steps + finding.step));
}

TEST_CASE("in paper mode the target is the model that stands alone") {
  const int target = GENERATE(0, 1, 2);
  const auto found = found_by(test::small_trial(
      "name = 'deepxplore', mode = 'paper', step = 100, target = " + std::to_string(target),
      "name = 'none'"));
  REQUIRE(!found.empty());
  for (const auto& finding : found) {
    CHECK(finding.output[(target + 1) % 3] == finding.output[(target + 2) % 3]);
    CHECK(finding.output[target] != finding.output[(target + 1) % 3]);
  }
}

TEST_CASE("a ball holds even where the gradient is NaN") {
  const auto ball = test::make(constraints(), GENERATE("name = 'linf'", "name = 'l2'"),
                               ConstraintContext{{{1, 1, 2}}});
  Floats x{NAN, 201};
  ball->confine(Floats{200, 200}, x);
  CHECK(x == Floats{200, 201});
}

TEST_CASE("a box has each feature's own radius, and a whole one for whole features") {
  const auto space = InputSpace::table({{.scale = 2}, {.integer = true, .scale = 2}, {}});
  Floats x{9, 9, -9};
  test::make(constraints(), "name = 'linf', epsilon = 0.75", ConstraintContext{space})
      ->confine(Floats{0, 0, 0}, x);
  CHECK(x == Floats{1.5F, 1, -0.75F});
}

TEST_CASE("only deepxplore's findings are labelled by vote, and every default guide exists") {
  for (const auto& plug_in : generators().plug_ins) {
    Problems ignored;
    Options options{{}, "", ignored};
    const auto generator = plug_in.make(options, {.models = 3});
    CHECK(generator->traits.labels_by_vote == (plug_in.name == "deepxplore"));
    CHECK(std::ranges::any_of(criteria().plug_ins, [&](const auto& criterion) {
      return criterion.name == generator->traits.default_guide;
    }));
  }
}

TEST_CASE("the manual's generator finds differences, within the constraint and its steps") {
  auto trial = test::small_trial("name = 'none'", "name = 'linf', epsilon = 0.2", "name = 'none'");
  const Registry<Generator, GeneratorContext> example{"generator", {{"climb", make_climb}}};
  trial.method.generator = test::make(example, "name = 'climb', max_steps = 5", GeneratorContext{});
  const auto found = found_by(trial);
  REQUIRE(found.size() > 3);
  for (const auto& finding : found) {
    CHECK(finding.confirmed);
    CHECK(finding.step <= 5);
    CHECK(finding.linf <= 0.2F);
  }
}

TEST_CASE("its twin in Python gives the same findings for the same passes") {
  const std::string constraint = GENERATE("name = 'linf', epsilon = 0.2", "name = 'blackout'");
  const auto file = configs_folder().parent_path() / "docs/examples/climb.py";
  auto trial = test::small_trial("name = 'python', step = 0.2, file = '" + file.string() + "'",
                                 constraint, "name = 'none'");
  const auto of_python = search_all(trial);
  const Registry<Generator, GeneratorContext> example{"generator", {{"climb", make_climb}}};
  trial.method.generator = test::make(example, "name = 'climb', step = 0.2", GeneratorContext{});
  REQUIRE_FALSE(found_by(trial).empty());
  for (std::size_t i = 0; const auto& twin : search_all(trial)) {
    const auto& own = of_python.at(i++);
    CHECK(own.passes == twin.passes);
    CHECK(to_vector(own.findings, &Finding::input) == to_vector(twin.findings, &Finding::input));
  }
}

TEST_CASE("every generator under every constraint stays within its allowance") {
  for (const auto& generator : generators().plug_ins) {
    for (const auto& constraint : constraints().plug_ins) {
      // These are for tables or texts, or need a profile or a file. tests/end_to_end has them.
      if (matches_any({"features", "words"}, constraint.name) ||
          matches_any({"fairness", "concolic", "python", "deepwordbug", "pwws", "random_words"},
                      generator.name))
        continue;
      CAPTURE(generator.name, constraint.name);
      Trial trial;
      Problems refusal;
      if (!refusal.attempt([&] {
            trial = test::small_trial("name = '" + generator.name + "'",
                                      "name = '" + constraint.name + "'");
          })) {
        CHECK(refusal.list().front().find("the constraint") != std::string::npos);
        continue;
      }
      TrialResult result{0, trial};
      Calibrations calibrations;
      const ActiveTrial active{result, calibrations};
      std::vector<Task> tasks(20);
      for (std::size_t i = 0; i < tasks.size(); ++i) tasks[i] = trial.task(i, active.guides, i);
      const auto outcomes = BatcherCache{lanes_backend()}.batcher(trial.models).run(tasks);
      for (std::size_t i = 0; i < tasks.size(); ++i) {
        CHECK(outcomes[i].passes <= i);
        CHECK((outcomes[i].steps > 0) == (i >= 3));
      }
    }
  }
}

}  // namespace dxrun
