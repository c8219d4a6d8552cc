#include "backend/backend.hpp"

#include <algorithm>
#include <cmath>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

#include "backend/lanes/lanes.hpp"
#include "backend/onednn_backend.hpp"
#include "backend/random_models.hpp"
#include "model/layers.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

// DXRUN_TEST_DEVICE=cuda moves the torch back end of all unit tests to a GPU.
class DeviceChoice final : public Catch::EventListenerBase {
 public:
  using EventListenerBase::EventListenerBase;

  void testRunStarting(const Catch::TestRunInfo& /*run*/) override {
    if (environment_variable("DXRUN_TEST_DEVICE") == "cuda") use_cuda(0);
  }
};
CATCH_REGISTER_LISTENER(DeviceChoice)

using test::between;

struct GraphCase {
  Models models;
  std::vector<float> input;
  std::vector<Term> objective;  // a term on most tensors
};

GraphCase random_case(int seed, bool residual = false) {
  Rng rng{static_cast<std::uint64_t>(seed)};
  const Shape shape{between(rng, 1, 3), between(rng, 1, 17),
                    seed % 2 == 0 ? 14 * between(rng, 1, 3) : between(rng, 1, 31)};
  const auto draw = [&](Rng from) {
    return residual ? test::random_residual_network(shape, from) : test::random_chain(shape, from);
  };
  GraphCase made{{draw(rng.stream(0)), draw(rng.stream(1))}, test::random_input(shape, rng)};
  for (int model = 0; model < 2; ++model) {
    const auto& graph = made.models[model]->graph;
    for (TensorId id = 0; id <= graph.last(); ++id) {
      const bool element = rng.below(2) == 0;
      const auto index =
          static_cast<int>(rng.below(element ? graph[id].shape.size() : graph[id].shape.channels));
      const float weight = rng.uniform(-1, 1) / (id == 0 ? 255.0F : 1.0F);
      if (rng.below(4) != 0) made.objective.push_back({model, id, index, weight, element});
    }
  }
  return made;
}

// Every tensor, every tensor's summaries, and last the gradient, with other work in the other
// slots.
std::vector<std::vector<float>> compute(Evaluator& evaluator, const GraphCase& made,
                                        std::size_t slot) {
  Rng rng{slot};
  const auto other = test::random_input(made.models[0]->graph[0].shape, rng);
  std::vector<std::span<const float>> inputs(evaluator.slots(), other);
  inputs[slot] = made.input;
  evaluator.forward(inputs);
  std::vector<std::vector<float>> results;
  for (int model = 0; model < 2; ++model) {
    const auto& graph = made.models[model]->graph;
    for (TensorId id = 0; id <= graph.last(); ++id) {
      evaluator.read(slot, model, id, results.emplace_back(graph[id].shape.size()));
      auto& summaries = results.emplace_back();
      for (int channel = 0; channel < graph[id].shape.channels; ++channel) {
        const auto [mean, low, high] = evaluator.summarise(slot, model, id, channel);
        summaries.insert(summaries.end(), {mean, low, high});
      }
    }
  }
  std::vector<float> discarded(other.size());
  const std::vector<Term> elsewhere{
      {static_cast<int>(slot % 2), made.models[slot % 2]->graph.last(), 0, 5}};
  std::vector<GradientRequest> requests(evaluator.slots(), {elsewhere, discarded});
  requests[slot] = {made.objective, results.emplace_back(other.size())};
  evaluator.backward(requests);
  return results;
}

}  // namespace

TEST_CASE(
    "lanes agrees with torch on random networks, and has the same bits in any lane of any target") {
  const int seed = GENERATE(range(0, 120));
  const bool residual = GENERATE(false, true);
  CAPTURE(seed, residual);
  const auto made = random_case(seed, residual);
  REQUIRE(lanes::obstacle(made.models[0]->graph).empty());
  const auto expected = compute(*torch_backend().make_evaluator(made.models), made, 3);
  const auto first = compute(*lanes::make_evaluator(made.models), made, 0);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const float scale = i + 1 == expected.size() ? 1e-6F : 1;  // the gradient is per grey level
    CAPTURE(i);
    REQUIRE(test::largest_difference(first[i], expected[i]) <=
            1e-5F * std::max(scale, test::largest_magnitude(expected[i])));
  }
  for (const auto& target : lanes::targets()) {
    CAPTURE(target);
    const auto evaluator = lanes::make_evaluator(made.models, target);
    CHECK(compute(*evaluator, made, evaluator->slots() - 1) == first);
    CHECK(compute(*evaluator, made, seed % evaluator->slots()) == first);
  }
}

TEST_CASE("a gradient depends neither on what was read before nor on other lanes' terms") {
  const int seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  auto made = random_case(seed, /*residual=*/true);
  made.objective.resize(1 + (seed * 7 % made.objective.size()));
  const auto after_reading = compute(*lanes::make_evaluator(made.models), made, 1).back();
  const auto evaluator = lanes::make_evaluator(made.models);
  std::vector<float> gradient(made.input.size());
  for (int pass = 0; pass < 2; ++pass) {
    evaluator->forward(std::vector<std::span<const float>>{made.input});
    evaluator->backward(std::vector<GradientRequest>{{made.objective, gradient}});
    CHECK(gradient == after_reading);
  }
}

TEST_CASE("onednn agrees with torch on every tensor, and no earlier question changes its bits") {
  const int seed = GENERATE(range(0, 24));
  const bool residual = GENERATE(false, true);
  CAPTURE(seed, residual);
  const auto made = random_case(seed, residual);
  if (!onednn_backend().obstacle_among(made.models).empty()) {
    REQUIRE((residual || torch_backend().device() != "cpu"));  // a global max pool
    return;
  }
  const auto reference = torch_backend().with_batch_size(1).make_evaluator(made.models);
  const auto expected = compute(*reference, made, 0);
  const auto evaluator = onednn_backend().make_evaluator(made.models);
  const auto first = compute(*evaluator, made, 0);
  for (std::size_t i = 0; i + 1 < expected.size(); ++i) {
    CAPTURE(i);
    REQUIRE(test::largest_difference(first[i], expected[i]) <=
            1e-5F * std::max(1.0F, test::largest_magnitude(expected[i])));
  }
  CHECK(compute(*evaluator, made, 0) == first);

  // This one is asked for no tensor, so it keeps none that the gradient does not need.
  const auto fresh = onednn_backend().make_evaluator(made.models);
  const auto gradient_of = [&](Evaluator& of, std::span<const Term> objective) {
    std::vector<float> gradient(made.input.size());
    of.forward(std::vector<std::span<const float>>{made.input});
    of.backward(std::vector<GradientRequest>{{objective, gradient}});
    return gradient;
  };
  CHECK(gradient_of(*fresh, made.objective) == first.back());
  const float tolerance = onednn_backend().identity().ends_with("bf16") ? 3e-2F : 1e-4F;
  for (const auto& term : made.objective) {
    CAPTURE(term.model, term.tensor);
    const auto exact = gradient_of(*reference, {&term, 1});
    CHECK(test::largest_difference(gradient_of(*fresh, {&term, 1}), exact) <=
          tolerance * test::largest_magnitude(exact));
  }
}

TEST_CASE("NaN in one slot reaches its scores and no other slot") {
  const auto& backend = *GENERATE(&lanes_backend(), &torch_backend());
  const auto trial = test::small_trial("name = 'none'");
  const auto evaluator = backend.make_evaluator(trial.models);
  const std::vector<float> sound(64, 100);
  auto broken = sound;
  broken[27] = NAN;
  evaluator->forward(std::vector<std::span<const float>>{sound, broken});
  const auto scores = trial.models[0]->graph.scores();
  CHECK(std::isfinite(evaluator->summarise(0, 0, scores, 0).mean));
  CHECK(std::isnan(evaluator->summarise(1, 0, scores, 0).mean));
}

TEST_CASE("auto gives onednn the large models that it runs faster, and torch the others") {
  const auto convolution = [](int filters, Precision precision = Precision::kFp32) {
    Graph graph{{3, 224, 224}};
    graph.conv("conv", filters, {{3}, {3}});
    graph.reduce_to(precision);
    return Models{test::with_random_weights(graph, Rng{})};
  };
  const auto large = convolution(32);
  CHECK(choose_backend("auto", test::small_trial("name = 'none'").models).name() == "lanes");
  if (torch_backend().device() == "cpu") CHECK(choose_backend("auto", large).name() == "onednn");
  CHECK(choose_backend("auto", convolution(8)).name() == "torch");
  CHECK(choose_backend("auto", convolution(32, Precision::kFp16)).name() == "torch");
  CHECK_THROWS_AS(choose_backend("onednn", convolution(32, Precision::kFp16)), InputError);
  CHECK_THROWS_AS(choose_backend("lanes", large), InputError);
}

TEST_CASE("weights survive a Keras file, which fits no other graph") {
  const test::TemporaryFolder folder;
  const auto model = random_case(GENERATE(range(0, 6))).models[0];
  write_keras_weights(folder / "w.h5", model->graph);
  auto graph = model->graph;
  initialise_weights(graph, Rng{99});
  read_keras_weights(folder / "w.h5", graph);
  CHECK(graph.flat_weights() == model->graph.flat_weights());
  auto other = test::small_trial("name = 'none'").models[0]->graph;
  CHECK_THROWS_AS(read_keras_weights(folder / "w.h5", other), InputError);
}

TEST_CASE("lanes learns what torch learns, on every target") {
  const int seed = GENERATE(range(0, 24));
  const auto model = random_case(seed).models[0];
  const auto shape = model->graph[0].shape;
  Dataset data{shape};
  Rng rng;
  for (int row = 0; row < 23; ++row)
    data.add(InputSpace{}.encode(test::random_input(shape, rng)), row % 2);
  const auto trained = [&](Learner& learner) {
    train(learner, data, {.batch_size = 19, .epochs = 1}, Rng{});
    return learner.graph().flat_weights();
  };
  const auto expected = trained(*torch_backend().make_learner(model->graph, 0.5));
  const float moved = test::largest_difference(expected, model->graph.flat_weights());
  REQUIRE(moved > 1e-4);
  for (const auto& target : lanes::targets()) {
    CAPTURE(seed, target);
    CHECK(test::largest_difference(trained(*lanes::make_learner(model->graph, 0.5, target)),
                                   expected) < moved / 200);
  }
}

TEST_CASE("training depends on its key and on nothing else") {
  const auto& backend = *GENERATE(&lanes_backend(), &torch_backend());
  const auto trial = test::small_trial("name = 'none'");
  const auto trained = [&](std::uint64_t key) {
    const auto learner = backend.make_learner(trial.models[0]->graph, 1);
    train(*learner, *trial.data, {.batch_size = 16, .epochs = 2}, Rng{key});
    return learner->graph().flat_weights();
  };
  CHECK(trained(1) == trained(1));
  CHECK(trained(1) != trained(2));
}

}  // namespace dxrun
