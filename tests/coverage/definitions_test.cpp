#include <cmath>
#include <numeric>
#include <set>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "coverage/arrays.hpp"
#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

using test::Floats;
using Items = std::set<std::size_t>;

// ReLU neurons a, b, c, and then p = a - c and q = b + c - 0.5. The neuron c is dead in the
// profile.
struct Example {
  NeuronLayout layout{{{.first = 0, .size = 3, .floor = 0}, {.first = 3, .size = 2, .floor = 0}}};
  std::vector<Activations> inputs =
      of({{2, -1, 1, 1, 0.5}, {-1, -2, 1, -1, 0.5}, {4, 5, 1, 3, 5.5}, {1, -3, 3, -2, 2.5}});
  Profile profile = test::profile_of(layout, of({{0, 0, 1, 0.5, 1}, {4, 4, 1, 2.5, 3}}));

  std::vector<Activations> of(const std::vector<Floats>& rows) const {
    std::vector<Activations> all;
    for (const auto& row : rows) all.push_back(test::rectified(layout, row));
    return all;
  }
  std::unique_ptr<Suite> suite(const std::string& options,
                               const std::vector<int>& rows = {0, 1, 2, 3}) const {
    auto made = test::suite_of(options, {layout, &profile});
    for (const int row : rows) test::add(*made, inputs[row]);
    return made;
  }
};

Items items_of(const Suite& suite) {
  Items items;
  for (std::size_t item = 0; item < suite.bitmap()->size(); ++item) {
    if (suite.bitmap()->test(item)) items.insert(item);
  }
  return items;
}

std::pair<double, std::uint64_t> fraction(const Score& score) {
  return {score.covered, score.total};
}
using Fraction = std::pair<double, std::uint64_t>;

std::vector<Activations> random_inputs(const NeuronLayout& layout, std::size_t count, Rng rng) {
  std::vector<Activations> inputs;
  Floats before(layout.size());
  while (inputs.size() < count) {
    for (auto& value : before)
      value = static_cast<float>(rng.below(13)) - 6;  // with zeros and ties
    inputs.push_back(test::rectified(layout, before, static_cast<int>(rng.below(3))));
  }
  return inputs;
}

// The definitions, over every pair of inputs.
Items pairs_by_definition(const std::string& name, std::span<const Activations> inputs,
                          std::size_t conditions) {
  const double ratio = name == "sv" ? 2 : 5;
  Items items;
  for (const auto& first : inputs) {
    for (const auto& second : inputs) {
      const auto& [x, y] = std::tie(first.before_relu, second.before_relu);
      const auto flips = [&](std::size_t n) { return (x[n] >= 0) != (y[n] >= 0); };
      std::size_t flipped = 0;
      for (std::size_t c = 0; c < conditions; ++c) flipped += flips(c) ? 1 : 0;
      for (std::size_t item = 0; item < conditions * (x.size() - conditions); ++item) {
        const auto d = conditions + (item / conditions);
        const bool grows = x[d] == 0 ? y[d] != 0 : y[d] / x[d] >= ratio;
        if ((name[0] == 's' ? flipped == 1 && flips(item % conditions) : flipped == 0) &&
            (name[1] == 's' ? flips(d) : !flips(d) && grows)) {
          items.insert(item);
        }
      }
    }
  }
  return items;
}

}  // namespace

TEST_CASE("a value equal to the threshold is not covered") {
  const Example example;
  CHECK(items_of(*example.suite("name = 'nc', scaled = false, threshold = 0")).size() == 5);
  CHECK(items_of(*example.suite("name = 'nc', scaled = false, threshold = 3")) == Items{0, 1, 4});
  CHECK(items_of(*example.suite("name = 'nc', threshold = 0.5", {0})) == Items{0, 3});
  CHECK(items_of(*example.suite("name = 'nc', threshold = 0.5", {0, 1})) == Items{0, 2, 3, 4});
  CHECK(items_of(*example.suite("name = 'nc', threshold = 0.5")).size() == 5);
}

TEST_CASE("under scaling a constant layer covers nothing, and a negative value may be covered") {
  const std::vector<Activations> inputs{{{7, 7, 7, -2, -1}, {}, {{7, 7}, {-2, -1}}}};
  CHECK(items_of(*test::suite_of("name = 'nc', threshold = 0", {Example{}.layout}, inputs)) ==
        Items{4});
}

TEST_CASE(
    "both ends of a range are in a section, and a dead neuron's value covers all of its own") {
  const auto suite = Example{}.suite("name = 'kmnc', sections = 4, count_dead = true");
  CHECK(fraction(suite->score()) == Fraction{11, 20});
  CHECK(items_of(*suite) == Items{0, 1, 2, 3, 4, 8, 13, 19});
  CHECK(fraction(suite->by_layer()[0]) == Fraction{9, 12});
  CHECK(suite->remark() == "1 of 5 neurons are dead");
}

TEST_CASE("each corner counts on its own, and touching a bound is no corner") {
  const Example example;
  CHECK(items_of(*example.suite("name = 'nbc'")) == Items{2, 4, 6, 7, 8, 9});
  CHECK(fraction(example.suite("name = 'nbc'")->score()) == Fraction{6, 10});
  CHECK(fraction(example.suite("name = 'snac'")->score()) == Fraction{4, 5});
  CHECK(items_of(*example.suite("name = 'snac', margin = 0.5")) == Items{2, 4});
}

TEST_CASE("guidance skips a corner below a ReLU's zero") {
  const Example example;
  const auto suite = example.suite("name = 'nbc'");
  Rng rng;
  Items picked;
  for (int i = 0; i < 100; ++i)
    picked.insert(suite->pick(example.inputs[0], rng).value_or(Goal{99}).item);
  CHECK(picked == Items{0, 5});
}

TEST_CASE("kmnc aims at the nearest gap, also downward, unless it only raises") {
  const Example example;
  const auto slope = [&](const std::string& guidance) {
    NeuronTerms terms;
    example.suite("name = 'kmnc', sections = 4, guidance = '" + guidance + "'")
        ->steer({0}, example.inputs[0], terms);
    return terms.at(0).weight;
  };
  CHECK(slope("aim") == -0.25F);
  CHECK(slope("raise") == 1);
  Rng rng;
  Items picked;
  const auto suite = example.suite("name = 'kmnc', sections = 4, count_dead = true");
  for (int i = 0; i < 100; ++i)
    picked.insert(suite->pick(example.inputs[0], rng).value_or(Goal{99}).item);
  CHECK(picked == Items{5, 14, 16});
}

TEST_CASE("among equal neurons the lower index is on top, and patterns are ranked") {
  const Example example;
  CHECK(items_of(*example.suite("name = 'tknc'", {0, 1})) == Items{0, 2, 3, 4});
  CHECK(items_of(*example.suite("name = 'tknc'")).size() == 5);
  CHECK(items_of(*example.suite("name = 'tknc', k = 2", {1})) == Items{0, 2, 3, 4});
  CHECK(example.suite("name = 'tknp'")->score().covered == 3);
  CHECK(example.suite("name = 'tknp', k = 2")->score().covered == 3);
  CHECK(example.suite("name = 'tknp', k = 2, ranked = false")->score().covered == 2);
  CHECK(example.suite("name = 'tknp', k = 2")->by_layer()[1].covered == 2);
}

TEST_CASE("a covering pair may straddle two parts of a suite") {
  const Example example;
  CHECK(items_of(*example.suite("name = 'ss'")) == Items{0, 1});
  CHECK(example.suite("name = 'ss'")->score().total == 6);
  CHECK(example.suite("name = 'ss'", {1, 3})->score().covered == 0);
  const auto half = example.suite("name = 'ss'", {0, 2});
  CHECK(half->score().covered == 0);
  const auto whole = half->branch();
  for (const int row : {1, 3}) test::add(*whole, example.inputs[row]);
  CHECK(items_of(*whole) == Items{0, 1});
}

TEST_CASE("the hashed pairs are those of a loop over all pairs") {
  const std::string name = GENERATE("ss", "sv", "vs", "vv");
  const NeuronLayout layout{{{0, 5}, {5, 4}}};
  std::set<std::size_t> counts;
  for (std::uint64_t draw = 0; draw < 40; ++draw) {
    const auto inputs = random_inputs(layout, 2 + (draw / 2), Rng{draw});
    const auto expected = pairs_by_definition(name, inputs, 5);
    CHECK(items_of(*test::suite_of("name = '" + name + "'", {layout}, inputs)) == expected);
    counts.insert(expected.size());
  }
  CHECK(counts.size() > 3);
}

TEST_CASE("nearest keeps what a scan keeps, and a distance equal to the threshold is near") {
  const NeuronLayout line{{{0, 1}}};
  const auto kept = [&](const Floats& points) {
    std::vector<Activations> inputs;
    for (const float point : points) inputs.push_back({{point}});
    return test::suite_of("name = 'nearest', layers = ['all']", {line}, inputs)->score().covered;
  };
  CHECK(kept({0, 0.8F, 1.6F}) == 2);
  CHECK(kept({0.8F, 0, 1.6F}) == 1);
  CHECK(kept({0, 1, 2.5F}) == 2);

  const NeuronLayout layout{{{0, 4}}};
  const auto inputs = random_inputs(layout, 600, Rng{1});
  std::vector<Floats> scanned;
  for (const auto& input : inputs) {
    const auto near = [&](const Floats& other) {
      return std::inner_product(other.begin(), other.end(), input.values.begin(), 0.0F, std::plus{},
                                [](float a, float b) { return (a - b) * (a - b); }) <= 4;
    };
    if (std::ranges::none_of(scanned, near)) scanned.push_back(input.values);
  }
  CHECK(test::suite_of("name = 'nearest', threshold = 2, layers = ['all']", {layout}, inputs)
            ->score()
            .covered == static_cast<double>(scanned.size()));
}

TEST_CASE("nlc is the mean absolute covariance, summed over layers") {
  const Example example;
  CHECK(example.suite("name = 'nlc'", {0})->score().covered == 0);
  // Half of the two inputs' difference is (1, 0, 0) and (0.5, 0).
  CHECK(example.suite("name = 'nlc'", {0, 1})->score().covered ==
        Catch::Approx((1.0 / 9) + (0.25 / 4)));
  CHECK(example.suite("name = 'nlc'", {0, 1, 1, 1})->score().covered <
        example.suite("name = 'nlc'", {0, 1})->score().covered);
}

TEST_CASE("surprise buckets are closed on the right, and some inputs have no score") {
  const NeuronLayout line{{{0, 1}}};
  const std::vector<Activations> training{{{0}, {}, {}, 0}, {{4}, {}, {}, 1}, {{4}, {}, {}, 3}};
  const auto profile = test::profile_of(line, training);
  const auto suite = test::suite_of("name = 'dsc', buckets = 4", {line, &profile});
  const auto seen = [&](float value, int predicted) {
    Observation observation;
    suite->observe({{value}, {}, {}, predicted}, observation);
    return observation;
  };
  CHECK(seen(2, 0).surprise == 0.5);
  CHECK(seen(2, 0).items == std::vector<std::size_t>{0});
  CHECK(seen(8, 0).items == std::vector<std::size_t>{3});
  CHECK(seen(0, 0).items.empty());
  CHECK(seen(9, 0).items.empty());
  CHECK(std::isnan(seen(1, 1).surprise));  // another class has the same trace
  CHECK(std::isnan(seen(1, 2).surprise));  // the class is empty
}

TEST_CASE("a singular covariance gets a ridge, which is reported") {
  const NeuronLayout layout{{{0, 2}}};
  const std::vector<Activations> training{{{1, 1}}, {{2, 2}}, {{3, 3}}};
  const auto profile = test::profile_of(layout, training);
  const auto suite = test::suite_of("name = 'mdsc', upper = 100", {layout, &profile});
  Observation observation;
  suite->observe({{4, 4}}, observation);
  CHECK(observation.surprise == Catch::Approx(2).epsilon(1e-5));
  CHECK(suite->remark() ==
        "1 of 1 covariances were singular, and got up to 1e-06 on their diagonals");
}

TEST_CASE("a profile is the same in parts as whole, and after saving") {
  const NeuronLayout layout{{{0, 3}}};
  const auto inputs = random_inputs(layout, 50, Rng{2});
  const auto whole = test::profile_of(layout, inputs);
  auto joined = test::profile_of(layout, {});
  REQUIRE(joined.load(test::profile_of(layout, std::span{inputs}.first(13)).save()));
  joined.append(test::profile_of(layout, std::span{inputs}.subspan(13)));
  const std::vector<std::size_t> neurons{0, 2};
  CHECK(joined.traces(neurons, 1) == whole.traces(neurons, 1));
  CHECK(joined.high(2) == whole.high(2));
  CHECK(joined.deviation(2) == Catch::Approx(whole.deviation(2)).epsilon(1e-12));
  CHECK(!joined.load(whole.save() + "x"));
}

TEST_CASE("picking reaches every uncovered item and no other, or all once none is left") {
  Bitmap bitmap{130};
  Rng rng;
  const auto picks = [&] {
    Items items;
    for (int i = 0; i < 3000; ++i) items.insert(pick_item(bitmap, rng));
    return items;
  };
  const Items left{0, 63, 64, 129};
  for (std::size_t item = 0; item < 130; ++item) {
    if (!left.contains(item)) bitmap.set(item);
  }
  CHECK(picks() == left);
  for (const auto item : left) bitmap.set(item);
  CHECK(picks().size() == 130);
}

}  // namespace dxrun
