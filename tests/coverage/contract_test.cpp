// What every registered criterion must do. tests/end_to_end/test_criteria.py holds the same list to
// one result on any number of ranks.
#include <cmath>
#include <map>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "coverage/arrays.hpp"
#include "data/catalogue/catalogue.hpp"
#include "engine/measuring/measurer.hpp"
#include "search/vectors.hpp"

namespace dxrun {

std::unique_ptr<Criterion> make_rises(Options& options, const Layouts& layouts);

namespace {

using test::Floats;

// With the manual's example.
Registry<Criterion, Layouts> registry() {
  auto all = criteria();
  std::erase_if(all.plug_ins, [](const auto& plug_in) { return plug_in.name == "none"; });
  all.plug_ins.push_back({"rises", make_rises});
  return all;
}

std::vector<std::string> names() {
  std::vector<std::string> all;
  for (const auto& plug_in : registry().plug_ins) all.push_back(plug_in.name);
  return all;
}

// Items coarse enough for a walk in small steps not to jump over them.
std::shared_ptr<const Criterion> criterion(const std::string& name) {
  std::map<std::string, std::string> options{
      {"nc", ", scaled = false, threshold = 0.5"},
      {"kmnc", ", sections = 4"},
      {"cc", ", threshold = 1"},
      {"idc", ", strength = 1"},
      {"python",
       ", file = '" + (configs_folder().parent_path() / "docs/examples/rises.py").string() + "'"},
      {"lsc", ", buckets = 5"},
      {"dsc", ", buckets = 5, upper = 10"},
      {"mdsc", ", buckets = 5, upper = 30"}};
  return test::make(registry(), "name = '" + name + "'" + options[name], Layouts{});
}

// A small network, with a profile of random images.
class Bench {
 public:
  explicit Bench(const Backend& backend = lanes_backend(), const NeuronChoice& choice = {})
      : models_{test::small_trial("name = 'none'").models.front()},
        map{models_.front()->graph, choice},
        evaluator_{backend.make_evaluator(models_)} {
    std::vector<Floats> images(800);
    for (auto& one : images) one = image();
    evaluate_all(
        *evaluator_, models_, images.size(),
        [&](std::size_t i, std::span<float> input) { std::ranges::copy(images[i], input.begin()); },
        [&](std::size_t /*i*/, const Reader& reader) {
          reader.activations(0, map, training.emplace_back());
        });
    profile = test::profile_of(map.layout, training);
  }

  Floats image() { return test::random_input({1, 8, 8}, rng); }

  Activations run(const Floats& input) {
    evaluator_->forward(std::vector<std::span<const float>>{input});
    Activations activations;
    reader().activations(0, map, activations);
    return activations;
  }

  // By the input of the last run().
  Floats gradient(const NeuronTerms& terms) {
    std::vector<Term> objective;
    for (const auto& term : terms) objective.push_back(reader().term(0, map, term, false));
    Floats out(64);
    evaluator_->backward(std::vector<GradientRequest>{{objective, out}});
    return out;
  }

  std::unique_ptr<Suite> suite(const std::string& name, std::size_t inputs) const {
    auto made = criterion(name)->start({map.layout, &profile});
    for (const auto& input : std::span{training}.first(inputs)) test::add(*made, input);
    return made;
  }

 private:
  Reader reader() const { return {*evaluator_, models_, 0}; }
  Models models_;

 public:
  NeuronMap map;
  Rng rng{5};
  std::vector<Activations> training;
  Profile profile{0, {}};

 private:
  std::unique_ptr<Evaluator> evaluator_;
};

// Moves the neurons themselves a little along the terms.
void nudge(const NeuronTerms& terms, Activations& now) {
  Floats direction(now.values.size());
  for (const auto& term : terms) direction[term.neuron] += term.weight;
  const double length = norm(direction);
  for (std::size_t i = 0; length > 0 && i < direction.size(); ++i) {
    now.values[i] += static_cast<float>(0.002 * direction[i] / length);
    now.before_relu[i] += static_cast<float>(0.002 * direction[i] / length);
  }
}

}  // namespace

TEST_CASE("rises.py covers and steers as rises.cpp does") {
  Bench bench;
  const auto python = bench.suite("python", 5);
  const auto twin = bench.suite("rises", 5);
  CHECK(python->score().covered > 0);
  CHECK(std::ranges::equal(python->bitmap()->words(), twin->bitmap()->words()));
  const auto now = bench.run(bench.image());
  NeuronTerms ours;
  NeuronTerms theirs;
  CHECK(python->steer({3}, now, ours) == twin->steer({3}, now, theirs));
  CHECK(bench.gradient(ours) == bench.gradient(theirs));
}

TEST_CASE("a criterion stays finite on dead neurons, constant layers, ties and empty classes") {
  const auto name = GENERATE(from_range(names()));
  const auto training_rows =
      GENERATE(std::vector<Floats>{{1, 1, 1, 0, 0, 2, 2}},
               std::vector<Floats>{{0, 1, 1, 0, 0, 2, 2}, {0, 1, 1, 0, 0, 2, 2}},
               std::vector<Floats>{{0, 1, 2, 0, 0, 1, 3},
                                   {0, 2, 4, 0, 0, 3, 1},
                                   {0, 3, 6, 0, 0, 2, 2},
                                   {0, 3, 6, 0, 0, 2, 2}});
  CAPTURE(name, training_rows);
  const NeuronLayout layout{
      {{0, 3}, {3, 2}, {.first = 5, .size = 2, .role = NeuronLayer::Role::kLogits}}};
  std::vector<Activations> training;
  for (const auto& row : training_rows) training.push_back(test::rectified(layout, row, 1));
  const auto profile = test::profile_of(layout, training);
  const auto suite = criterion(name)->start({layout, &profile});
  CHECK(suite->score().covered == 0);
  Rng rng;
  for (const int predicted : {0, 1, 2}) {
    for (const auto& row :
         {Floats(7, 0), Floats(7, 1), Floats(7, 3e38F), Floats(7, 1e-44F), training_rows[0]}) {
      const auto input = test::rectified(layout, row, predicted);
      if (const auto goal = suite->pick(input, rng)) {
        NeuronTerms terms;
        CHECK(std::isfinite(suite->steer(*goal, input, terms)));
        CHECK(std::ranges::all_of(terms, [](const NeuronTerm& term) {
          return term.neuron < 7 && !std::isnan(term.weight);
        }));
      }
      test::add(*suite, input);
      const auto [covered, total] = suite->score();
      CHECK((std::isfinite(covered) && covered >= 0 &&
             (total == 0 || covered <= static_cast<double>(total))));
    }
  }
}

TEST_CASE("an input with NaN covers nothing and is counted, and in a profile it is an error") {
  const auto name = GENERATE(from_range(names()));
  CAPTURE(name);
  // One weight overflows on every image but a black one, and the next layer makes NaN of that.
  auto trial = test::small_trial("name = 'none'");
  auto model = *trial.models.front();
  std::ranges::fill(model.graph[model.graph.weighted().front()].weights, 3e38F);
  model.sha256 = "overflows";
  trial.models = {std::make_shared<const Model>(model)};
  Dataset black{trial.data->shape()};
  black.add(std::vector<std::uint8_t>(64), 0);
  trial.measuring.measures = {
      {name, {criterion(name), {}, {"train", std::make_shared<const Dataset>(black), 1}}}};
  BatcherCache batchers{lanes_backend()};
  Calibrations calibrations;
  const auto prepare = [&] {
    WorkQueue queue{test::world()};
    calibrations.prepare(queue, batchers, {&trial, 1});
  };
  prepare();
  FindingStream none{std::vector<Finding>{}};
  const auto coverage =
      Measurer{batchers, calibrations}.score({0, trial, {.seeds = 60}}, 0, none).front();
  CHECK(coverage.covered[kBoth] == 0);
  CHECK(coverage.non_finite[kBoth] == 60);
  trial.measuring.measures[0].setup.profile = {"train", trial.data, 60};
  if (criterion(name)->profiled) CHECK_THROWS_AS(prepare(), std::runtime_error);
}

TEST_CASE("a branch goes on from its suite, and leaves it as it was") {
  const auto name = GENERATE(from_range(names()));
  CAPTURE(name);
  const Bench bench;
  const auto first = bench.suite(name, 100);
  const auto second = first->branch();
  for (const auto& input : std::span{bench.training}.subspan(100, 200)) test::add(*second, input);
  const auto whole = bench.suite(name, 300);
  CHECK(second->score().covered == whole->score().covered);
  CHECK(first->score().covered == bench.suite(name, 100)->score().covered);

  const auto layers = second->by_layer();
  REQUIRE(layers.size() == (criterion(name)->layered ? bench.map.sources.size() : 0));
  Score sum;
  for (const auto& layer : layers) sum = {sum.covered + layer.covered, sum.total + layer.total};
  if (sum.total > 0)
    CHECK(std::tie(sum.covered, sum.total) ==
          std::tuple{whole->score().covered, whole->score().total});
}

TEST_CASE("the shortcuts to a score agree with adding the inputs one by one") {
  const auto name = GENERATE(from_range(names()));
  CAPTURE(name);
  const Bench bench;
  const auto blank = bench.suite(name, 0);
  std::vector<Observation> seen(21);
  for (std::size_t i = 0; i < seen.size(); ++i) blank->observe(bench.training[i], seen[i]);
  const auto all = to_vector(seen, [](const Observation& one) { return &one; });
  const double whole = bench.suite(name, 21)->score().covered;
  const auto fewer = bench.suite(name, 20);
  CHECK(blank->score_with(all).covered == Catch::Approx(whole).epsilon(1e-5));
  CHECK(fewer->score().covered + fewer->gain(seen.back()) == Catch::Approx(whole));
}

TEST_CASE("the guidance gradient agrees with finite differences, and a step along it gains") {
  const auto& backend = *GENERATE(&lanes_backend(), &torch_backend());
  const auto choice = GENERATE(NeuronChoice{}, NeuronChoice{.elements = true},
                               NeuronChoice{.before_activation = true});
  Bench bench{backend, choice};
  for (const auto& name : names()) {
    if (criterion(name)->reads_encoder) continue;  // it is only a measure
    CAPTURE(name, backend.name(), choice.text());
    const auto suite = bench.suite(name, 3);
    int agree = 0;
    int tried = 0;
    for (int draw = 0; draw < 100 && tried < 10; ++draw) {
      const auto goal = suite->pick(bench.run(bench.image()), bench.rng);
      REQUIRE(goal);
      auto x = bench.image();
      for (auto& value : x) value += bench.rng.uniform(0, 1);
      NeuronTerms terms;
      const auto objective = [&](const Floats& at) {
        return suite->steer(goal.value_or(Goal{}), bench.run(at), terms);
      };
      const double here = objective(x);
      const auto gradient = bench.gradient(terms);
      const double slope = norm(gradient);
      if (slope == 0) continue;  // a ReLU that is off
      const auto moved = [&](double distance) {
        auto at = x;
        for (std::size_t i = 0; i < at.size(); ++i)
          at[i] += static_cast<float>(distance * gradient[i] / slope);
        return objective(at);
      };
      constexpr double kStep = 0.1;
      ++tried;
      if (moved(kStep) > here &&
          std::abs((moved(kStep) - moved(-kStep)) / (2 * kStep * slope) - 1) < 0.02)
        ++agree;
    }
    CHECK(tried == 10);
    CHECK(agree >= 8);  // a step may cross a kink of a ReLU, a pool or the objective
  }
}

TEST_CASE("following the guidance reaches the goal") {
  Bench bench;
  for (const auto& name : names()) {
    if (name == "placebo") continue;  // by design, its pushes have nothing to do with its items
    if (criterion(name)->reads_encoder) continue;
    CAPTURE(name);
    int reached = 0;
    for (std::size_t start = 10; start < 20; ++start) {
      auto now = bench.training[start];
      const auto suite = bench.suite(name, 3);
      test::add(*suite, now);
      const auto goal = suite->pick(now, bench.rng).value_or(Goal{});
      now.values[goal.item % now.values.size()] +=
          1e-3F;  // off a kept vector, where no way is steepest
      for (auto& value : now.values) value += 1e-4F;
      for (int step = 0; step < 4000; ++step) {
        NeuronTerms terms;
        suite->steer(goal, now, terms);
        nudge(terms, now);
        if (step % 4 != 0) continue;
        const auto after = suite->branch();
        test::add(*after, now);
        const auto* bits = after->bitmap();
        if (bits != nullptr ? !bits->test(goal.item)
                            : after->score().covered < 1.1 * suite->score().covered)
          continue;
        ++reached;
        break;
      }
    }
    CHECK(reached >= 8);
  }
}

}  // namespace dxrun
