// Against dnn-tip's values, allowing for its conventions, within the tolerances that come with
// them.
#include "golden.hpp"

#include <cmath>

#include <catch2/catch_approx.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "coverage/arrays.hpp"

namespace dxrun {
namespace {

struct Observed {
  Observed(const test::Golden& golden, const Backend& backend, int model)
      : one{golden.models[model]},
        map{one.front()->graph},
        evaluator{backend.make_evaluator(one)},
        digits{of(*golden.digits, 1000)},
        profile{test::profile_of(map.layout, of(*golden.training, 10000))} {}

  std::vector<Activations> of(const Dataset& data, std::size_t count) const {
    std::vector<Activations> all(count);
    evaluate_all(
        *evaluator, one, count,
        [&](std::size_t row, std::span<float> input) { data.read(row, input); },
        [&](std::size_t row, const Reader& reader) { reader.activations(0, map, all[row]); });
    return all;
  }

  std::unique_ptr<Suite> suite(const std::string& options, std::size_t count = 0) const {
    return test::suite_of(options, {map.layout, &profile}, std::span{digits}.first(count));
  }

  Models one;
  NeuronMap map;
  std::unique_ptr<Evaluator> evaluator;
  std::vector<Activations> digits;
  Profile profile;
};

// dnn-tip gives a dead neuron no section, and loses a value equal to the upper bound.
double kmnc_as_dnn_tip(const Observed& observed, std::size_t sections, std::size_t count) {
  std::vector inputs(observed.digits.begin(), observed.digits.begin() + count);
  for (auto& input : inputs) {
    for (std::size_t neuron = 0; auto& value : input.values) {
      if (value == observed.profile.high(neuron++)) value = 1e30F;
    }
  }
  return test::suite_of("name = 'kmnc', count_dead = true, sections = " + std::to_string(sections),
                        {observed.map.layout, &observed.profile}, inputs)
      ->score()
      .covered;
}

// Its corners include the bounds: the same as ours on values that are one float farther out.
double corners_as_dnn_tip(const Observed& observed, const std::string& name, std::size_t count) {
  const auto suite = observed.suite("name = '" + name + "'");
  for (const float direction : {-INFINITY, INFINITY}) {
    for (auto input : std::span{observed.digits}.first(count)) {
      for (auto& value : input.values) value = std::nextafter(value, direction);
      test::add(*suite, input);
    }
  }
  return suite->score().covered;
}

}  // namespace

TEST_CASE("DeepGauge's criteria are dnn-tip's", "[golden]") {
  const test::Golden golden{true};
  const auto& backend = *GENERATE(&lanes_backend(), &torch_backend());
  const int model = GENERATE(0, 1, 2);
  const Observed observed{golden, backend, model};
  const auto group = "model" + std::to_string(model + 1) + "/";
  for (std::size_t neuron = 0; neuron < observed.map.layout.size(); ++neuron) {
    CHECK(std::abs(observed.profile.low(neuron) - golden.row(group + "profile_min", neuron)[0]) <=
          1e-4);
    CHECK(std::abs(observed.profile.high(neuron) - golden.row(group + "profile_max", neuron)[0]) <=
          1e-4);
  }
  for (std::size_t size = 0; size < 2; ++size) {
    const auto count = golden.integer("criteria/image_counts", size);
    CAPTURE(backend.name(), model, count);
    const auto expected = [&](const std::string& name) {
      return golden.row<double>(group + name, size);
    };
    CHECK(kmnc_as_dnn_tip(observed, 10, count) == expected("kmnc_covered")[0]);
    CHECK(std::abs(kmnc_as_dnn_tip(observed, 1000, count) - expected("kmnc_covered")[1]) <= 10);
    for (const std::string name : {"nbc", "snac"}) {
      const auto strict = observed.suite("name = '" + name + "'", count)->score();
      CHECK(strict.covered == expected(name + "_strict_covered")[0]);
      CHECK(std::cmp_equal(strict.total, golden.integer(group + name + "_total", 0)));
      CHECK(std::abs(corners_as_dnn_tip(observed, name, count) - expected(name + "_covered")[0]) <=
            4);
    }
    for (const int k : {1, 2, 3}) {
      CHECK(observed.suite("name = 'tknc', k = " + std::to_string(k), count)->score().covered ==
            expected("tknc_covered")[k - 1]);
    }
  }
}

TEST_CASE("surprise is dnn-tip's", "[golden]") {
  const test::Golden golden{true};
  const Observed observed{golden, *GENERATE(&lanes_backend(), &torch_backend()), 2};
  const auto surprises = [&](const std::string& options) {
    const auto suite = observed.suite(options + ", layers = ['fc2']");
    std::vector<double> values;
    for (const auto& digit : std::span{observed.digits}.first(20)) {
      Observation observation;
      suite->observe(digit, observation);
      values.push_back(observation.surprise);
    }
    return values;
  };
  const auto dsa = surprises("name = 'dsc'");
  const auto lsa = surprises("name = 'lsc'");
  // Its pseudo-inverse ignores constant neurons, its covariance divides by n, and it gives the
  // square.
  const auto mdsa = surprises("name = 'mdsc', min_variance = 1e-30");
  const auto pooled = surprises("name = 'mdsc', min_variance = 1e-30, by_class = false");
  const auto squared = [](double distance, double count) {
    return distance * distance * count / (count - 1);
  };
  for (std::size_t i = 0; i < 20; ++i) {
    CAPTURE(i);
    const auto expected = [&](const std::string& name) {
      return Catch::Approx(golden.row("surprise/" + name, i)[0]).epsilon(1e-4);
    };
    const int predicted = observed.digits[i].predicted;
    CHECK(predicted == golden.integer("surprise/predicted_class", i));
    CHECK(dsa[i] == expected("dsa"));
    CHECK(std::abs(lsa[i] - golden.row("surprise/lsa", i)[0]) <= 2e-3);
    CHECK(squared(mdsa[i], golden.integer("surprise/profile_class_counts", predicted)) ==
          expected("mdsa"));
    CHECK(squared(pooled[i], 10000) == expected("mdsa_all_classes"));
  }
}

}  // namespace dxrun
