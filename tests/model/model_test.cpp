#include <cmath>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "backend/backend.hpp"
#include "config/toml.hpp"
#include "model/layers.hpp"
#include "model/onnx/export.hpp"
#include "model/onnx/import.hpp"
#include "search/reader.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

constexpr Shape kFrame{3, 6, 6};
constexpr auto kSteering = R"(
  channel_order = "bgr"
  mean = [0.4, 0.5, 0.6]
  layers = [
    {type = "conv", filters = 2, size = 3, activation = "relu"},
    {type = "flatten"},
    {type = "dense", units = 40, activation = "relu", init = "normal"},
    {type = "dense", units = 1, name = "z"},
    {type = "atan", name = "angle"},
  ])";

Graph graph_of(const std::string& table) {
  Problems problems;
  Options options{parse_toml(table, "model"), "", problems};
  auto graph = read_layers(options, {kFrame});
  options.finish();
  problems.throw_if_any();
  if (graph.output().size == 1) graph.set_output_kind(OutputKind::kValues);
  initialise_weights(graph, Rng{1});
  return graph;
}

Models alone(const Graph& graph) { return {std::make_shared<const Model>(Model{.graph = graph})}; }

// Runs one input, and hands its reader to `look`.
template <class Look>
auto after_pass(const Backend& backend, const Graph& graph, std::span<const float> input,
                Look look) {
  const auto models = alone(graph);
  const auto evaluator = backend.make_evaluator(models);
  evaluator->forward({&input, 1});
  return look(Reader{*evaluator, models, 0});
}

float first_answer(const Reader& reader) {
  std::vector<Scores> scores;
  reader.scores(scores);
  return scores.at(0).at(0);
}

}  // namespace

TEST_CASE("each function's derivative is its slope") {
  const auto function =
      static_cast<Function>(GENERATE(range(0, static_cast<int>(Function::kTanh) + 1)));
  const Unary unary{function, 0.25F, 0.6F};
  const double x = GENERATE(-3.4, -1.3, 0.3, 0.7, 3.6);
  CAPTURE(function, x);
  if (std::isnan(unary(x))) return;
  CHECK(std::abs(unary.derivative(x) - ((unary(x + 1e-6) - unary(x - 1e-6)) / 2e-6)) < 1e-6);
}

TEST_CASE("a steering model answers twice the arctangent of the unit that searches ascend") {
  const auto& backend = *GENERATE(&lanes_backend(), &torch_backend());
  const auto graph = graph_of(kSteering);
  REQUIRE(graph.answer() == graph.last());
  CHECK(graph.neurons() == 44);
  Rng rng;
  const auto input = test::random_input(kFrame, rng);
  const float z = after_pass(backend, graph, input, [&](const Reader& reader) {
    return reader.readout.summarise(0, 0, graph.scores(), 0).mean;
  });
  REQUIRE(std::abs(z) > 1e-3);
  CHECK(std::abs(after_pass(backend, graph, input, first_answer) - (2 * std::atan(z))) < 1e-6);
}

TEST_CASE("a steering model keeps its preprocessing, answer and layers in an ONNX file") {
  const test::TemporaryFolder folder;
  const auto graph = graph_of(kSteering);
  write_onnx(folder / "m.onnx", graph);
  const auto found = OnnxFile{folder / "m.onnx"}.describe({.output = output_form("value")});
  CHECK(found.image == kFrame);
  CHECK(found.graph.neurons() == graph.neurons());
  CHECK(found.graph.scores() != found.graph.last());
  Rng rng;
  auto input = test::random_input(kFrame, rng);
  const float expected = after_pass(lanes_backend(), graph, input, first_answer);
  for (auto& value : input) value /= 255;
  CHECK(after_pass(lanes_backend(), found.graph, input, first_answer) == expected);
}

TEST_CASE("a truncated normal stays within two deviations, and has 0.88 of one") {
  auto graph =
      graph_of(R"(layers = [{type = "flatten"}, {type = "dense", units = 200, init = "normal"}])");
  const auto& weights = graph[graph.last()].weights;
  double squares = 0;
  for (const float weight : weights) squares += weight * weight;
  CHECK(test::largest_magnitude(graph.flat_weights()) <= 0.2F);
  CHECK(std::abs(std::sqrt(squares / static_cast<double>(weights.size())) - 0.088) < 0.002);
}

TEST_CASE("training a regression lowers its squared error, alike on both back ends") {
  const auto start = graph_of(kSteering);
  Dataset data{kFrame};
  Rng rng;
  for (int row = 0; row < 40; ++row) {
    const auto input = test::random_input(kFrame, rng);
    data.add(data.space().encode(input), 0.5 + (input[50] / 1000));
  }
  const auto error_after = [&](const Backend& backend, std::size_t epochs) {
    const auto learner = backend.make_learner(start, 1);
    train(*learner, data, {.batch_size = 8, .epochs = epochs}, Rng{});
    const auto models = alone(learner->graph());
    double error = 0;
    evaluate_all(
        *lanes_backend().make_evaluator(models), models, data.size(),
        [&](std::size_t row, std::span<float> input) { data.read(row, input); },
        [&](std::size_t row, const Reader& reader) {
          error += std::pow(first_answer(reader) - data.value(row), 2);
        });
    return error;
  };
  const double on_torch = error_after(torch_backend(), 30);
  CHECK(on_torch < error_after(torch_backend(), 0) / 4);
  CHECK(std::abs(error_after(lanes_backend(), 30) / on_torch - 1) < 0.01);
}

TEST_CASE("an overflow in fp16 names the layer where it starts, also behind a ReLU") {
  const auto& backend = *GENERATE(&lanes_backend(), &torch_backend());
  auto graph = graph_of(kSteering);
  const std::vector<float> white(kFrame.size(), 255);
  const auto first_bad = [](const Reader& reader) { return reader.first_bad_layer(0); };
  const float weight = GENERATE(3e4F, -3e4F);
  std::ranges::fill(graph[graph.weighted().front()].weights, weight);
  CHECK(after_pass(backend, graph, white, first_bad).empty());
  graph.reduce_to(Precision::kFp16);
  CHECK(after_pass(backend, graph, white, first_bad) == "conv_0");
}

TEST_CASE("torch gives heavy convolutional networks fewer slots than small ones") {
  Graph heavy{{64, 224, 224}};
  heavy.conv("conv", 64, {{3}, {3}});
  CHECK(torch_backend().batch_size(alone(heavy)) == 1);
  CHECK(torch_backend().group_size(alone(heavy), 1000) == 1);
  CHECK(torch_backend().batch_size(alone(graph_of(kSteering))) == 32);
}

}  // namespace dxrun
