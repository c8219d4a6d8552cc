#include "model/onnx/export.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "model/layers.hpp"
#include "model/onnx/file.hpp"
#include "model/onnx/tensors.hpp"

namespace dxrun {
namespace onnx {
namespace {

using Attributes = std::map<std::string, Attribute>;

Attribute single(std::int64_t value) {
  Attribute attribute{integer_list({value})};
  attribute.numbers.dims.clear();
  return attribute;
}

Attributes attributes_of(const Window& window) {
  const auto& [rows, columns] = window;
  return {
      {"kernel_shape", {integer_list({rows.size, columns.size})}},
      {"strides", {integer_list({rows.stride, columns.stride})}},
      {"pads",
       {integer_list({rows.pad_before, columns.pad_before, rows.pad_after, columns.pad_after})}}};
}

class Exporter {
 public:
  explicit Exporter(const Graph& graph) : graph_{graph}, tensors_(graph.nodes().size(), "input") {}

  // Of the nodes from `first` to `last`, whose input is the tensor `input`.
  Document run(TensorId input, TensorId first, TensorId last) && {
    for (TensorId id = first; id <= last; ++id) {
      const auto& layers = graph_.layers();
      const auto layer = std::ranges::find(layers, id, &Layer::origin);
      name_ = layer != layers.end() ? layer->name : "";
      tensors_[id] = write(graph_[id]);
    }
    document_.operators.back().outputs = {"output"};
    document_.inputs = {port("input", input)};
    document_.outputs = {port("output", last)};
    return std::move(document_);
  }

 private:
  Port port(const std::string& name, TensorId id) const {
    Port made{name, Type::kFloat, graph_[id].dims};
    made.dims.front() = 0;
    return made;
  }

  std::string store(Tensor tensor) {
    auto name = fmt::format("constant_{}", document_.initializers.size());
    document_.initializers[name] = std::move(tensor);
    return name;
  }

  std::string emit(const std::string& type, std::vector<std::string> inputs,
                   Attributes attributes = {}) {
    auto output = fmt::format("tensor_{}", document_.operators.size());
    document_.operators.push_back(
        {type, std::exchange(name_, ""), std::move(inputs), {output}, std::move(attributes)});
    return output;
  }

  std::string shaped(TensorId id, Dims dims) {
    if (graph_[id].dims == dims) return tensors_[id];
    dims.front() = -1;
    auto name = std::exchange(name_, "");
    auto output = emit("Reshape", {tensors_[id], store(integer_list(dims))});
    name_ = std::move(name);
    return output;
  }

  std::string write(const Node& node) {
    if (node.op == Op::kConstant) return store(float_tensor(node.dims, node.as<Constant>().values));
    const auto& x = tensors_[node.input()];
    const auto in = graph_[node.input()].shape;
    const auto image = [&] { return shaped(node.input(), {1, in.channels, in.height, in.width}); };
    const auto weights = [&](Dims dims) {
      return float_tensor(std::move(dims), {node.weights.begin(), node.weights.end()});
    };
    const auto bias = [&] { return store(float_tensor({node.shape.channels}, node.bias)); };
    switch (node.op) {
      case Op::kDivide: {
        const float shift = node.as<Division>().shift;
        return shift == 0 ? x : emit("Add", {x, store(scalar(shift))});
      }
      case Op::kAffine: {
        const auto& [axis, centres, scales] = node.as<Affine>();
        Dims dims(node.dims.size(), 1);
        dims[axis] = std::ssize(scales);
        return emit("Mul", {emit("Sub", {x, store(float_tensor(dims, centres))}),
                            store(float_tensor(dims, scales))});
      }
      case Op::kGather: {
        const auto& [axis, indices] = node.as<Gather>();
        return emit("Gather", {x, store(integer_list(indices))}, {{"axis", single(axis)}});
      }
      case Op::kMatMul:
        return emit("MatMul", {x, tensors_[node.operands[1]]});
      case Op::kConv: {
        const Dims dims{node.shape.channels, in.channels, node.window().rows.size,
                        node.window().columns.size};
        return emit("Conv", {image(), store(weights(dims)), bias()}, attributes_of(node.window()));
      }
      case Op::kDense:
        return emit("Gemm",
                    {shaped(node.input(), {1, in.channels}),
                     store(weights({node.shape.channels, in.channels})), bias()},
                    {{"transB", single(1)}});
      case Op::kRelu:
        return emit("Relu", {x});
      case Op::kMaxPool:
        return emit("MaxPool", {image()}, attributes_of(node.window()));
      case Op::kFlatten:
        return emit("Flatten", {x});
      case Op::kSoftmax:
        return emit("Softmax", {x}, {{"axis", single(1)}});
      case Op::kUnary:
        if (!node.applies(Function::kAtan)) break;
        return emit("Mul", {emit("Atan", {x}), store(scalar(node.as<Unary>().alpha))});
      default:
        break;
    }
    throw InputError{"the layer naive_log_softmax cannot be written as ONNX"};
  }

  const Graph& graph_;
  Document document_{.opset = 17};
  std::vector<std::string> tensors_;
  std::string name_;  // for the next operator
};

}  // namespace
}  // namespace onnx

void write_onnx(const fs::path& path, const Graph& graph) {
  write_atomically(path,
                   onnx::encode_document(onnx::Exporter{graph}.run(0, kScaled, graph.last())));
}

std::string encode_network(const Graph& graph) {
  const auto input = graph.preprocessed();
  return onnx::encode_document(onnx::Exporter{graph}.run(input, input + 1, graph.answer()));
}

}  // namespace dxrun
