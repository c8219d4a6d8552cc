#include <algorithm>
#include <cmath>

#include <H5FDcore.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <highfive/highfive.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/layers.hpp"

namespace dxrun {
namespace {

using Extents = std::vector<std::size_t>;

// No such file is changed in place, and some file systems have no locks.
HighFive::FileAccessProps without_locks() {
  auto access = HighFive::FileAccessProps::Empty();
  H5Pset_file_locking(access.getId(), false, true);
  return access;
}

Extents kernel_extents(const Graph& graph, const Node& node) {
  const std::size_t inputs = graph[node.input()].shape.channels;
  const std::size_t outputs = node.shape.channels;
  if (node.op != Op::kConv) return {inputs, outputs};
  const auto [rows, columns] = node.window();
  return {static_cast<std::size_t>(rows.size), static_cast<std::size_t>(columns.size), inputs,
          outputs};
}

// Visits the place of each of the node's weights, and where Keras keeps it. Its kernels are
// [row][column][in][out], and since it flattens with channels innermost, so is a dense layer's
// kernel after a flatten.
template <class Visit>
void in_keras_order(const Graph& graph, const Node& node, Visit visit) {
  constexpr std::size_t kTile = 256;  // input channels that stay in cache for all outputs
  TensorId source = node.input();
  while (graph[source].op == Op::kFlatten) source = graph[source].input();
  const std::size_t outputs = node.shape.channels;
  const std::size_t channels = graph[source].shape.channels;
  const std::size_t places = node.weights.size() / outputs / channels;
  for (std::size_t first = 0; first < channels; first += kTile) {
    for (std::size_t out = 0; out < outputs; ++out) {
      for (auto in = first; in < std::min(first + kTile, channels); ++in) {
        for (std::size_t at = 0; at < places; ++at)
          visit((((out * channels) + in) * places) + at, (((at * channels) + in) * outputs) + out);
      }
    }
  }
}

std::vector<std::string> weight_names(const HighFive::Group& layer) {
  if (!layer.hasAttribute("weight_names")) return {};
  const auto attribute = layer.getAttribute("weight_names");
  if (attribute.getSpace().getElementCount() == 0) return {};
  auto names = attribute.read<std::vector<std::string>>();
  for (auto& name : names) name.resize(std::min(name.find('\0'), name.size()));
  return names;
}

std::vector<float> read_array(const HighFive::Group& layer, const std::string& name,
                              const Extents& expected) {
  const auto dataset = layer.getDataSet(name);
  if (dataset.getDimensions() != expected) {
    throw InputError{fmt::format("{} is {}, but the layer needs {}", name,
                                 fmt::join(dataset.getDimensions(), "x"),
                                 fmt::join(expected, "x"))};
  }
  std::vector<float> values(dataset.getElementCount());
  dataset.read_raw(values.data());
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    throw InputError{name + " holds NaN or infinity"};
  return values;
}

void read_layers_of(const HighFive::Group& root, Graph& graph) {
  std::vector<std::string> unused;
  for (const auto& name : root.listObjectNames()) {
    const bool is_group = root.getObjectType(name) == HighFive::ObjectType::Group;
    if (is_group && !weight_names(root.getGroup(name)).empty()) unused.push_back(name);
  }
  for (const TensorId id : graph.weighted()) {
    auto& node = graph[id];
    if (std::erase(unused, node.name) == 0)
      throw InputError{"no weights for layer \"{}\"; {}", node.name, suggest(node.name, unused)};
    const auto layer = root.getGroup(node.name);
    const auto names = weight_names(layer);
    if (names.size() > 2)
      throw InputError{node.name + " has more weights than a kernel and a bias"};
    const auto kernel = read_array(layer, names[0], kernel_extents(graph, node));
    in_keras_order(graph, node, [&](std::size_t ours, std::size_t theirs) {
      node.weights[ours] = kernel[theirs];
    });
    if (names.size() == 2) node.bias = read_array(layer, names[1], {node.bias.size()});
  }
  if (!unused.empty()) throw InputError{"the model has no layers for " + join(unused, ", ")};
}

}  // namespace

void read_keras_weights(const fs::path& path, Graph& graph) {
  constexpr std::string_view kKeras3 =
      "is a Keras 3 file, and only the .h5 weights of Keras 2 are read. Export the model with "
      "model.export(\"model.onnx\", format=\"onnx\"), and name that as `file`";
  const HighFive::SilenceHDF5 quiet;
  try {
    if (path.extension() == ".keras") throw InputError{std::string{kKeras3}};
    const HighFive::File file{path, HighFive::File::ReadOnly, without_locks()};
    if (file.exist("vars") && file.exist("layers")) throw InputError{std::string{kKeras3}};
    read_layers_of(file.getGroup(file.exist("model_weights") ? "model_weights" : "/"), graph);
  } catch (const HighFive::Exception& error) {
    throw InputError{"{} is cut off, damaged or not a Keras weight file ({})", path.string(),
                     error.what()};
  } catch (const InputError& error) {
    throw InputError{"{}: {}", path.string(), error.what()};
  }
}

std::string encode_keras_weights(const Graph& graph) {
  const HighFive::SilenceHDF5 quiet;
  // In memory first, because HDF5 does not survive a full disk.
  auto access = without_locks();
  H5Pset_fapl_core(access.getId(), 1 << 20, false);
  // HDF5 tries to open the name first, so it is one that cannot exist.
  HighFive::File file{"/dev/null/in memory", HighFive::File::Truncate, access};
  std::vector<std::string> layer_names;
  for (const TensorId id : graph.weighted()) {
    const auto& node = graph[id];
    std::vector<float> kernel(node.weights.size());
    in_keras_order(graph, node, [&](std::size_t ours, std::size_t theirs) {
      kernel[theirs] = node.weights[ours];
    });
    const std::vector names{node.name + "/kernel:0", node.name + "/bias:0"};
    auto layer = file.createGroup(layer_names.emplace_back(node.name));
    layer.createAttribute("weight_names", names);
    layer.createDataSet<float>(names[0], HighFive::DataSpace{kernel_extents(graph, node)})
        .write_raw(kernel.data());
    layer.createDataSet(names[1], node.bias);
  }
  file.createAttribute("layer_names", layer_names);
  file.flush();
  std::string image(std::max<ssize_t>(H5Fget_file_image(file.getId(), nullptr, 0), 0), '\0');
  if (H5Fget_file_image(file.getId(), image.data(), image.size()) <= 0)
    throw std::runtime_error{"cannot encode a model's weights"};
  return image;
}

void write_keras_weights(const fs::path& path, const Graph& graph) {
  write_atomically(path, encode_keras_weights(graph));
}

}  // namespace dxrun
