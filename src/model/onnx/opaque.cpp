// A model that only ONNX Runtime or Python can run stands in its graph as a node for its scores,
// and one for each layer that Python can read.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/ranges.hpp"
#include "model/onnx/passes.hpp"
#include "model/onnx/ports.hpp"
#include "model/onnx/runner.hpp"
#include "model/python_model.hpp"

namespace dxrun::onnx {
namespace {

using Outputs = std::vector<std::vector<float>>;

bool are_probabilities(const std::vector<float>& values) {
  return values.size() > 1 && std::ranges::min(values) >= 0 &&
         std::abs(std::accumulate(values.begin(), values.end(), 0.0) - 1) < 0.01;
}

// Files need not state how many values they give, nor what those are. So the model is tried on a
// few made-up inputs, of which an encoder of categories may refuse some.
Outputs try_out(Runner& runner, std::size_t size, Binding& binding) {
  Outputs outputs;
  std::vector<bool> contradictions;
  Problems refusals;
  for (const int variant : {0, 1, 2}) {
    std::vector<float> input(size);
    for (std::size_t i = 0; i < size; ++i)
      input[i] = static_cast<float>(variant == 2 ? i % 2 : variant);
    if (const auto text = std::array<std::string_view, 3>{"a", "a b", "good"}.at(variant);
        binding.text)
      input.assign(text.begin(), text.end());
    Reply first;
    if (!refusals.attempt([&] {
          first = runner.run(input, /*label=*/0);
          outputs.push_back(runner.run(input).values);
        }))
      continue;
    const auto& again = first.values;
    const auto same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    if (!std::ranges::equal(again, outputs.back(), same))
      throw InputError{"it gives random results; export the model in evaluation mode"};
    if (again.size() == 2 && binding.classes.size() == 2 && again[0] != again[1])
      contradictions.push_back(first.label == binding.classes[again[0] > again[1] ? 1 : 0]);
  }
  // As in the export of scikit-learn's SVC without probabilities.
  binding.is_reversed = !contradictions.empty() && std::ranges::count(contradictions, false) == 0 &&
                        !std::ranges::all_of(outputs, are_probabilities);
  if (outputs.empty() && binding.classes.empty()) throw InputError{refusals.list().front()};
  if (const auto classes = binding.classes.size(); outputs.empty())
    outputs.emplace_back(classes, 1 / static_cast<float>(classes));
  return outputs;
}

// A label that is known to follow the top score is not asked for. An SVC's follows the votes of its
// pairs of classes.
std::optional<std::size_t> deciding_label(const Document& document) {
  constexpr std::string_view kTakeTheTop[] = {"ArgMax", "ai.onnx.ml.LinearClassifier",
                                              "ai.onnx.ml.TreeEnsembleClassifier"};
  const auto port = std::ranges::find_if(document.outputs, is_label);
  if (port == document.outputs.end() || port->type == Type::kBool) return {};
  auto maker = last_operator(document, port->name);
  if (maker == "ai.onnx.ml.ArrayFeatureExtractor") {
    for (const auto* next : needed_for(document, port->name)) {
      if (next->type == "ai.onnx.ml.ArrayFeatureExtractor" && !next->inputs.empty())
        maker = last_operator(document, next->inputs.back());
    }
  }
  if (contains(kTakeTheTop, maker)) return {};
  return port - document.outputs.begin();
}

}  // namespace

void append_opaque(const Document& document, Binding& binding, OnnxReading& reading, Graph& graph) {
  binding.output_index.reset();
  Runner runner{binding};
  binding.output_index = reading.output_index;
  const auto outputs = try_out(runner, graph[graph.last()].shape.size(), binding);
  auto size = std::ssize(outputs.front());
  if (reading.output_index && *reading.output_index >= size)
    throw InputError{"it gives {} values, so output_index must be below that", size};
  if (reading.output_index) size = 1;

  const auto last = last_operator(document, reading.output_name);
  reading.signs.sigmoid = last.ends_with("Sigmoid");
  // A softmax for each of several places sums to their number, and a quantised one only nearly
  // to 1.
  const bool one_softmax =
      last.ends_with("Softmax") && std::reduce(outputs[0].begin(), outputs[0].end()) < 1.5F;
  reading.signs.softmax = size > 1 && (one_softmax || last == "LogSoftmax" ||
                                       std::ranges::all_of(outputs, are_probabilities));
  require_fit(reading.output, size);
  const bool classes = reading.output.kind == OutputKind::kClasses;
  if (classes && !reading.output_index && !binding.classes.empty())
    binding.deciding_label = deciding_label(document);
  if (binding.deciding_label && std::max<std::int64_t>(size, 2) != std::ssize(binding.classes)) {
    throw InputError{
        R"(it gives {} scores for {} classes; export an SVC with decision_function_shape="ovr")",
        size, binding.classes.size()};
  }
  const auto given = graph.last();
  const auto add = [&](const PythonModel::Tensor& tensor) {
    Node node{
        .op = Op::kOpaque,
        .attributes = Opaque{.has_gradient = document.python && document.python->has_gradient},
        .operands = {given},
        .name = tensor.origin,
        .dims = tensor.dims,
        .channel_axis = tensor.channel_axis};
    const auto origin = tensor.origin.empty() ? graph.last() + 1 : graph.add(node);
    node.name = tensor.name;
    graph.add_layer({tensor.name, graph.add(node), tensor.rectifies ? origin : -1, origin});
  };
  const auto of_scores = document.python ? document.python->last_layers.at(binding.output) : "";
  for (std::size_t i = 0; document.python && i < document.python->layers.size(); ++i) {
    if (const auto& layer = document.python->layers[i]; layer.name != of_scores) add(layer);
  }
  add({of_scores.empty() ? "scores" : of_scores,
       {1, classes ? std::max<std::int64_t>(size, 2) : size}});
  if (!classes || !reading.output.probabilities) return;
  graph.softmax();
  graph.mark_layer("softmax");
}

}  // namespace dxrun::onnx
