#include "model/onnx/layers/file_layers.hpp"

#include "base/ranges.hpp"
#include "model/onnx/passes.hpp"

namespace dxrun::onnx {
namespace {

constexpr std::string_view kChangesOfType[] = {
    "Cast", "DequantizeLinear", "Dropout", "DynamicQuantizeLinear", "Identity", "QuantizeLinear"};
constexpr std::string_view kFoldedIntoWeights[] = {"Add", "BatchNormalization", "Div", "Mul",
                                                   "Sub"};
constexpr std::string_view kFoldedIntoRanges[] = {"Clip", "Relu"};

std::string without_suffix(std::string name, std::string_view suffix) {
  if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  return name;
}

bool computes_in_integers(const Operator& next) {
  return next.type.find("QLinear") != std::string::npos || next.type.ends_with("Integer") ||
         next.type.ends_with("QGemm") || next.type.ends_with("NBits");
}

// A subgraph reads tensors that its operator does not list. So that operator is taken to read the
// file's inputs, and all that was made before it and that nothing else reads.
Document with_reads_of_subgraphs(Document document) {
  std::set<std::string> read;
  for (const auto& next : document.operators) read.insert(next.inputs.begin(), next.inputs.end());
  for (const auto& port : document.outputs) read.insert(port.name);
  auto unread = to_vector(document.inputs, &Port::name);
  for (auto& next : document.operators) {
    if (next.type == "If" || next.type == "Loop" || next.type == "Scan")
      next.inputs.insert(next.inputs.end(), unread.begin(), unread.end());
    for (const auto& name : next.outputs) {
      if (!read.contains(name)) unread.push_back(name);
    }
  }
  return document;
}

class LayerSplitter {
 public:
  LayerSplitter(const Document& document, const std::string& output)
      : document_{with_reads_of_subgraphs(document)} {
    const auto operators = needed_for(document_, output);
    for (const auto* next : operators) {
      for (const auto& name : read_by(*next)) ++readers_[name];
    }
    for (const auto& port : document_.inputs) {
      layers_.push_back({.kind = std::string{FileLayer::kInput}, .scale = input_scale(document_)});
      end_in(port.name, layers_.size() - 1);
    }
    for (const auto* next : operators) add(*next);
  }

  std::vector<FileLayer> take() { return std::move(layers_); }

 private:
  static std::set<std::string> read_by(const Operator& next) {
    if (next.type == "Shape" || next.type == "Size") return {};
    return {next.inputs.begin(), next.inputs.end()};
  }

  void end_in(const std::string& tensor, std::size_t layer) {
    layers_[layer].tensor = tensor;
    layers_[layer].aliases.insert(float_name(tensor));
    layer_of_[tensor] = layer;
  }

  void add(const Operator& next) {
    auto data = to_vector(read_by(next));
    std::erase_if(data, [&](const std::string& name) { return !layer_of_.contains(name); });
    if (data.empty() || next.outputs.empty()) return;
    const auto type = float_type(next);
    const auto source = layer_of_.at(data.front());
    const bool is_alone = data.size() == 1 && layers_[source].tensor == data.front() &&
                          readers_.at(data.front()) == 1;
    if (contains(kChangesOfType, type)) {
      change_type(next, source, is_alone);
    } else if (is_alone &&
               (contains(kFoldedIntoWeights, type) || contains(kFoldedIntoRanges, type))) {
      extend(next, source);
    } else {
      start(next, data);
    }
  }

  // Dynamic quantisation is left to the layer that reads its result, as that is the node to
  // exclude.
  void change_type(const Operator& next, std::size_t source, bool is_alone) {
    auto& layer = layers_[source];
    const auto scale = result_scale(document_, next);
    if (scale) layer.roundings.push_back(*scale);
    layer.is_quantised |= float_type(next) == "QuantizeLinear";
    layer_of_[next.outputs.front()] = source;
    if (!is_alone || next.type == "DynamicQuantizeLinear") return;
    if (next.type != "Identity") layer.scale = scale;
    end_in(next.outputs.front(), source);
  }

  void extend(const Operator& next, std::size_t source) {
    auto& layer = layers_[source];
    // Sums of integers become real numbers by the first product behind them.
    const bool dequantises = next.type == "Mul" && !layer.operators.empty() &&
                             layer.operators.back().type.ends_with("Integer") &&
                             dequantised_.insert(source).second;
    if (contains(kFoldedIntoWeights, float_type(next))) layer.roundings.clear();
    if (!dequantises) append(next, layer);
    end_in(next.outputs.front(), source);
  }

  void start(const Operator& next, const std::vector<std::string>& data) {
    const auto type = float_type(next);
    FileLayer layer{type == "Gemm" ? "MatMul" : type,
                    computes_in_integers(next) ? without_suffix(next.name, "_quant") : next.name};
    for (const auto& name : data) {
      layer.inputs.push_back(layer_of_.at(name));
      layer.depth = std::max(layer.depth, layers_[layer.inputs.back()].depth);
    }
    if (layer.has_weights()) ++layer.depth;
    if (keeps_scale(next) && layer_of_.contains(next.inputs.front()))
      layer.scale = scale_of(next.inputs.front());
    append(next, layer);
    for (const auto& name : next.outputs) {
      if (name.empty()) continue;
      layers_.push_back(layer);
      end_in(name, layers_.size() - 1);
    }
  }

  void append(const Operator& next, FileLayer& layer) const {
    layer.operators.push_back(next);
    layer.is_quantised |= computes_in_integers(next);
    if (const auto scale = result_scale(document_, next)) {
      layer.scale = scale;
      layer.roundings.push_back(*scale);
    }
  }

  // Where a layer has several readers, one may read it quantised although it ends in real numbers.
  std::optional<IntegerScale> scale_of(const std::string& tensor) const {
    const auto& layer = layers_[layer_of_.at(tensor)];
    if (layer.tensor == tensor || layer.roundings.empty()) return layer.scale;
    return layer.roundings.back();
  }

  Document document_;
  std::vector<FileLayer> layers_;
  std::map<std::string, std::size_t> layer_of_;  // of each tensor that follows from input values
  std::map<std::string, int> readers_;
  std::set<std::size_t> dequantised_;
};

}  // namespace

std::vector<FileLayer> layers_of(const Document& document, const std::string& output) {
  return LayerSplitter{document, output}.take();
}

std::string float_type(const Operator& next) {
  auto type = next.type.substr(next.type.rfind('.') + 1);
  for (const std::string_view prefix : {"QLinear", "Fused"}) {
    if (type.starts_with(prefix)) type.erase(0, prefix.size());
  }
  return type == "QGemm" ? "Gemm" : without_suffix(without_suffix(type, "Integer"), "NBits");
}

std::string float_name(std::string name) {
  for (const auto* suffix : {"_DequantizeLinear_Output", "_QuantizeLinear_Output",
                             "_QuantizeLinear_Input", "_quantized"})
    name = without_suffix(std::move(name), suffix);
  return name;
}

}  // namespace dxrun::onnx
