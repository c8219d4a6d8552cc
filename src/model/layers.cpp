#include "model/layers.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

namespace dxrun {
namespace {

constexpr Range kExtent{1, 1e6};

int extent(Options& layer, const std::string& key, std::optional<std::int64_t> fallback,
           std::string_view help) {
  return static_cast<int>(layer.integer(key, fallback, kExtent, help));
}

// Keras's "same": ceil(input / stride) outputs, with the odd cell of padding at the end.
Axis axis(int input, int size, int stride, bool same) {
  const int outputs = (input + stride - 1) / stride;
  const int padding = same ? std::max(((outputs - 1) * stride) + size - input, 0) : 0;
  return {size, stride, padding / 2, padding - (padding / 2)};
}

Window read_window(Options& layer, Shape input, bool pool) {
  const int size =
      extent(layer, "size", pool ? std::optional{2} : std::nullopt, "the window's side");
  const int stride = extent(layer, "stride", pool ? size : 1, "the window's stride");
  const bool same = layer.choice("padding", "valid", {"valid", "same"}, "the padding") == "same";
  return {axis(input.height, size, stride, same), axis(input.width, size, stride, same)};
}

// log(exp(x) / sum(exp(x))) as it is written, which overflows and underflows.
void add_naive_log_softmax(Graph& graph) {
  if (graph[graph.last()].dims.size() != 2) throw InputError{"needs a dense layer before it"};
  const auto powers = graph.apply({Function::kExp});
  const auto sum = graph.add({.op = Op::kReduce,
                              .attributes = Reduction{Function::kAdd, {1}},
                              .operands = {powers},
                              .dims = {1, 1}});
  graph.add({.op = Op::kBinary,
             .attributes = Binary{Function::kDivide},
             .operands = {powers, sum},
             .dims = graph[powers].dims});
  graph.apply({Function::kLog});
}

void add_layer(Graph& graph, Options& layer, const std::string& type, const std::string& name) {
  const auto input = graph[graph.last()].shape;
  if (type == "conv" || type == "dense") {
    const bool relu =
        layer.choice("activation", "linear", {"linear", "relu"}, "the activation") == "relu";
    if (type == "conv") {
      const int filters = extent(layer, "filters", {}, "output channels");
      graph.conv(name, filters, read_window(layer, input, false));
    } else {
      graph.dense(name, extent(layer, "units", {}, "outputs"));
    }
    if (layer.choice("init", "glorot", {"glorot", "normal"}, "how training draws weights") ==
        "normal") {
      graph[graph.last()].initial_deviation = static_cast<float>(
          layer.number("deviation", 0.1, kPositive, "of the normal, cut off at twice this"));
    }
    if (relu) graph.relu();
  } else if (type == "max_pool") {
    graph.max_pool(read_window(layer, input, true));
  } else if (type == "softmax") {
    graph.softmax();
  } else if (type == "naive_log_softmax") {
    add_naive_log_softmax(graph);
    return;
  } else if (type == "atan") {
    if (input.size() != 1) throw InputError{"needs a dense layer of one unit before it"};
    graph.apply({Function::kAtan,
                 static_cast<float>(layer.number("scale", 2, kPositive, "times the arctangent"))});
  } else if (type == "flatten") {
    graph.flatten();
    return;
  } else if (type == "dropout") {
    graph[graph.last()].dropout =
        static_cast<float>(layer.number("rate", 0.5, {0, 0.99}, "the share that training zeroes"));
    if (!layer.flag("neurons", false, "count its values as neurons a second time")) return;
  } else if (type == "shift") {
    const double by =
        layer.number("by", 0, kAnyNumber, "added to each input, on the declared scale");
    if (!graph.layers().empty() || graph[graph.last()].op == Op::kFlatten)
      throw InputError{"must come before all other layers"};
    graph[kScaled].as<Division>().shift += static_cast<float>(by);
    return;
  } else {
    layer.accept_rest();
    return;
  }
  graph.mark_layer(name);
}

}  // namespace

Graph read_layers(Options& model, const InputSpace& space) {
  auto graph = read_preprocessing(model, space);
  std::set<std::string> names;
  for (auto* layer : model.tables("layers")) {
    const auto type = layer->choice("type", {},
                                    {"conv", "dense", "max_pool", "flatten", "softmax",
                                     "naive_log_softmax", "atan", "dropout", "shift"},
                                    "the kind of layer");
    const auto name = layer->text("name", fmt::format("{}_{}", type, names.size()),
                                  "its name in the weight file");
    if (!names.insert(name).second) layer->reject("name", "another layer has that name");
    layer->set_owner(fmt::format("layer type \"{}\"", type));
    model.problems().attempt([&] { add_layer(graph, *layer, type, name); }, layer->prefix("type"));
  }
  const auto output = graph[graph.last()].shape;
  if (graph.weighted().empty() || output.area() != 1 ||
      (output.size() == 1 && graph.ends_in_softmax())) {
    model.reject(
        "layers",
        "must end in a row of values, as a dense layer gives, and a softmax needs two or more");
  }
  return graph;
}

}  // namespace dxrun
