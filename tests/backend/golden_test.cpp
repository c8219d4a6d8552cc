// Against values from the DeepXplore authors' own code, within the tolerances that come with them.
#include "golden.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "coverage/arrays.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

using test::Golden;
using test::largest_difference;
constexpr Shape kDigit{1, 28, 28};

std::vector<std::string> engines() {
  auto names = lanes::targets();
  names.emplace_back("torch");
  return names;
}

std::vector<float> scaled(const NeuronLayout& layout, const Activations& activations) {
  auto values = activations.values;
  for (std::size_t neuron = 0; neuron < values.size(); ++neuron) {
    const auto [low, high] = activations.extents[layout.layer_of(neuron)];
    values[neuron] = (values[neuron] - low) / (high - low);
  }
  return values;
}

std::vector<float> direction(const std::string& constraint, std::span<const float> gradient) {
  constexpr float kStride = 4096;
  std::vector<float> x(gradient.size());
  const auto rule =
      test::make(constraints(), constraint, ConstraintContext{{kDigit}, Mode::kReleased});
  rule->start(Rng{})(x, gradient, kStride);
  for (auto& value : x) value /= kStride;
  return x;
}

// Keeps where each walk ends, unclipped, by the key of its random numbers.
class Recorder final : public Constraint {
 public:
  explicit Recorder(std::shared_ptr<const Constraint> inner) : inner_{std::move(inner)} {}

  Walk start(Rng rng) const override {
    return [this, rng, walk = inner_->start(rng)](std::span<float> x,
                                                  std::span<const float> gradient, float stride) {
      walk(x, gradient, stride);
      endings[rng.key()].assign(x.begin(), x.end());
    };
  }

  mutable std::map<std::uint64_t, std::vector<float>> endings;

 private:
  std::shared_ptr<const Constraint> inner_;
};

}  // namespace

TEST_CASE("forward values and neuron coverage are the authors'", "[golden]") {
  const Golden golden;
  const auto engine = GENERATE(from_range(engines()));
  CAPTURE(engine);
  std::vector<std::vector<Activations>> seen(3, std::vector<Activations>(100));
  evaluate_all(
      *golden.evaluator(engine), golden.models, 100,
      [&](std::size_t image, std::span<float> input) { golden.digits->read(image, input); },
      [&](std::size_t image, const Reader& reader) {
        for (int model = 0; model < 3; ++model)
          reader.activations(model, NeuronMap{golden.models[model]->graph}, seen[model][image]);
      });
  for (int model = 0; model < 3; ++model) {
    const auto group = "model" + std::to_string(model + 1) + "/";
    const auto layout = NeuronMap{golden.models[model]->graph}.layout;
    for (std::size_t image = 0; image < 100; ++image) {
      const std::span values{seen[model][image].values};
      CHECK(largest_difference(values.last(20).first(10), golden.row(group + "logits", image)) <=
            1e-4);
      CHECK(largest_difference(values.last(10), golden.row(group + "probabilities", image)) <=
            1e-5);
      CHECK(largest_difference(values, golden.row(group + "neurons_raw", image)) <= 1e-4);
      CHECK(largest_difference(scaled(layout, seen[model][image]),
                               golden.row(group + "neurons_scaled", image)) <= 1e-5);
    }
    for (std::size_t suite = 0; suite < 3; ++suite) {
      std::vector<int> covered;
      for (const std::string threshold : {"0", "0.25", "0.5", "0.75"}) {
        const auto images = std::span{seen[model]}.first(golden.integer("nc/image_counts", suite));
        covered.push_back(static_cast<int>(
            test::suite_of("name = 'nc', threshold = " + threshold, {layout}, images)
                ->score()
                .covered));
      }
      CHECK(covered == golden.row<int>(group + "nc_covered", suite));
    }
  }
}

TEST_CASE("the joint objective's gradient is the authors'", "[golden]") {
  const Golden golden;
  const auto engine = GENERATE(from_range(engines()));
  const auto evaluator = golden.evaluator(engine);
  for (std::size_t i = 0; i < 10; ++i) {
    CAPTURE(engine, i);
    const auto row = [&](const std::string& name) { return golden.row("gradient/" + name, i); };
    const auto integers = [&](const std::string& name) {
      return golden.row<int>("gradient/" + name, i);
    };
    std::vector<float> input(kDigit.size());
    golden.digits->read(integers("test_index")[0], input);
    evaluator->forward(std::vector<std::span<const float>>{input});

    std::vector<Term> objective(6);
    std::vector<float> terms(6);
    for (int model = 0; model < 3; ++model) {
      const auto& graph = golden.models[model]->graph;
      const float weight = model == integers("target_model")[0] ? -row("weight_diff")[0] : 1;
      objective[model] = {model, graph.scores(), integers("label")[0], weight};
      objective[3 + model] = {model, graph.layers()[integers("neuron_layer")[model]].tensor,
                              integers("neuron_channel")[model], row("weight_nc")[0]};
    }
    float total = 0;
    for (std::size_t t = 0; t < 6; ++t) {
      const auto& term = objective[t];
      const float value = evaluator->summarise(0, term.model, term.tensor, term.index).mean;
      terms[t] = t < 3 ? term.weight * value : value;
      total += term.weight * value;
    }
    CHECK(largest_difference(terms, row("terms")) <= 1e-4);
    CHECK(std::abs(total - row("objective")[0]) <= 1e-4 * (1 + row("weight_nc")[0]));

    std::vector<float> gradient(input.size());
    evaluator->backward(std::vector<GradientRequest>{{objective, gradient}});
    auto raw = gradient;
    for (auto& value : raw) value *= 255;
    CHECK(largest_difference(raw, row("raw")) <= 2e-5 * test::largest_magnitude(row("raw")));
    normalise(gradient, InputSpace{});
    CHECK(largest_difference(gradient, row("normalized")) <= 5e-5);
    CHECK(largest_difference(direction("name = 'light'", gradient), row("light")) <= 2e-6);
    CHECK(largest_difference(direction("name = 'occl'", gradient), row("occl")) <= 5e-5);
    CHECK(largest_difference(
              direction("name = 'occl', row = 8, column = 12, height = 6, width = 9", gradient),
              row("occl_r8_c12_h6_w9")) <= 5e-5);
  }
}

TEST_CASE("released searches take the authors' paths", "[golden]") {
  const Golden golden;
  const auto engine = GENERATE(from_range(engines()));
  const std::string variant = GENERATE("light", "occl", "light_small_step", "occl_small_step");
  CAPTURE(engine, variant);
  const auto group = "trajectory/" + variant + "/";
  auto method = test::method_of(
      "name = 'deepxplore', mode = 'released', lambda2 = 0, max_steps = 20, step = " +
          std::to_string(golden.row(group + "step", 0)[0]),
      "name = '" + variant.substr(0, variant.find('_')) + "'", "name = 'none'", kDigit);
  const auto recorder = std::make_shared<Recorder>(method.constraint);
  method.constraint = recorder;
  std::vector<Task> tasks;
  for (std::uint32_t seed = 0; seed < 40; ++seed)
    tasks.push_back({&method, golden.digits.get(), seed, {}, Rng{seed}});
  Batcher batcher{golden.models, golden.evaluator(engine)};
  const auto outcomes = batcher.run(tasks);
  const auto ending = [&](std::size_t seed) {
    return recorder->endings.at(tasks[seed].rng.stream("constraint").key());
  };

  int same = 0;
  std::vector<Scores> scores;
  evaluate_all(
      batcher.evaluator(), golden.models, 40,
      [&](std::size_t seed, std::span<float> input) {
        std::ranges::copy(ending(seed), input.begin());
      },
      [&](std::size_t seed, const Reader& reader) {
        reader.scores(scores);
        const auto& findings = outcomes[seed].findings;
        const auto expected = golden.row(group + "predictions", seed);
        const int step = findings.empty() ? -1 : static_cast<int>(findings[0].step);
        same += static_cast<int>(step == golden.integer(group + "iteration", seed) &&
                                 std::ranges::equal(scores, expected, {}, predicted_class) &&
                                 (findings.empty() || findings[0].output == expected));
      });
  CHECK(same >= 39);
  for (std::size_t i = 0; i < 4; ++i) {
    auto x = ending(golden.integer(group + "final_row", i));
    for (auto& value : x) value /= 255;
    const auto expected = golden.row(group + "final_input", i);
    CHECK(largest_difference(x, expected) <=
          1e-4 * std::max(1.0F, test::largest_magnitude(expected)));
  }
}

}  // namespace dxrun
