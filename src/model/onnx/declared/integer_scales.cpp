#include "model/onnx/declared/integer_scales.hpp"

#include <algorithm>
#include <cmath>

#include "base/ranges.hpp"
#include "model/onnx/passes.hpp"
#include "model/onnx/tensors.hpp"

namespace dxrun::onnx {
namespace {

bool is_narrow_integer(Type type) { return type >= Type::kUint8 && type <= Type::kInt16; }

std::string_view without_domain(const Operator& next) {
  return std::string_view{next.type}.substr(next.type.rfind('.') + 1);
}

// Which operand is the scale of the operator's result.
std::optional<std::size_t> place_of_result_scale(const Operator& next) {
  static const std::map<std::string_view, std::size_t> kPlaces{{"QGemm", 7},
                                                               {"QLinearAdd", 6},
                                                               {"QLinearAveragePool", 3},
                                                               {"QLinearConcat", 0},
                                                               {"QLinearConv", 6},
                                                               {"QLinearGlobalAveragePool", 3},
                                                               {"QLinearLeakyRelu", 3},
                                                               {"QLinearMatMul", 6},
                                                               {"QLinearMul", 6},
                                                               {"QLinearSigmoid", 3},
                                                               {"QLinearSoftmax", 3},
                                                               {"QuantizeLinear", 1}};
  const auto found = kPlaces.find(without_domain(next));
  return found != kPlaces.end() ? std::optional{found->second} : std::nullopt;
}

std::optional<float> stored_number(const Document& document, const std::string& name) {
  const auto* tensor = stored_tensor(document, name);
  if (tensor == nullptr || tensor->type == Type::kOther || tensor->size() != 1) return {};
  return static_cast<float>(tensor->at(0));
}

// The zero point is the operand after the scale, and may be left out.
std::optional<IntegerScale> scale_at(const Document& document, const Operator& next,
                                     std::size_t place, Type type) {
  const auto& names = next.inputs;
  if (place >= names.size()) return {};
  const auto step = stored_number(document, names[place]);
  const bool has_zero = place + 1 < names.size() && !names[place + 1].empty();
  const auto zero = has_zero ? stored_number(document, names[place + 1]) : std::optional{0.0F};
  if (!step || !zero || !std::isnormal(*step) || *step < 0) return {};
  return IntegerScale{type, *step, *zero};
}

// Whether a grey level of 1 more is still 1 more at the end of the preprocessing.
bool keeps_grey_levels(const Graph& graph) {
  return graph[0].shape.area() > 1 && std::ranges::all_of(graph.nodes(), [](const Node& node) {
           if (node.op == Op::kDivide) return node.as<Division>().divisor == 1;
           return node.op != Op::kAffine || node.as<Affine>().scales.front() == 1;
         });
}

bool takes_off_mean(const Node& node) {
  return node.op == Op::kAffine &&
         std::ranges::any_of(node.as<Affine>().centres, [](float mean) { return mean != 0; });
}

}  // namespace

float IntegerScale::lowest() const {
  if (type == Type::kInt8) return -128;
  return type == Type::kInt16 ? -32768 : 0;
}

float IntegerScale::highest() const {
  return lowest() + (type == Type::kInt8 || type == Type::kUint8 ? 255.0F : 65535.0F);
}

bool keeps_scale(const Operator& next) {
  constexpr std::string_view kMoveValues[] = {"Flatten", "Gather",    "Identity", "MaxPool",
                                              "Pad",     "Reshape",   "Resize",   "Slice",
                                              "Squeeze", "Transpose", "Unsqueeze"};
  return contains(kMoveValues, next.type) && !next.inputs.empty() && !next.outputs.empty();
}

// The zero point has the type of the result, which is uint8 without one.
std::optional<IntegerScale> result_scale(const Document& document, const Operator& next) {
  const auto place = place_of_result_scale(next);
  if (!place) return {};
  const auto* zero =
      *place + 1 < next.inputs.size() ? stored_tensor(document, next.inputs[*place + 1]) : nullptr;
  const auto type = zero != nullptr ? zero->type : Type::kUint8;
  return is_narrow_integer(type) ? scale_at(document, next, *place, type) : std::nullopt;
}

std::optional<IntegerScale> input_scale(const Document& document) {
  if (document.inputs.size() != 1 || !is_narrow_integer(document.inputs.front().type)) return {};
  const auto& port = document.inputs.front();
  for (const auto& output : document.outputs) {
    std::set<std::string> same_scale{port.name};
    for (const auto* next : needed_for(document, output.name)) {
      const auto& names = next->inputs;
      const auto operand = std::ranges::find_if(
          names, [&](const std::string& name) { return same_scale.contains(name); });
      if (operand == names.end()) continue;
      const auto type = without_domain(*next);
      // Each of these takes an operand's scale right behind it.
      if (type == "DequantizeLinear" || type == "QGemm" || type.starts_with("QLinear"))
        return scale_at(document, *next, operand - names.begin() + 1, port.type);
      if (keeps_scale(*next)) same_scale.insert(next->outputs.front());
    }
  }
  return {};
}

std::optional<IntegerScale> output_scale(const Document& document, const std::string& output) {
  const auto port = std::ranges::find(document.outputs, output, &Port::name);
  if (port == document.outputs.end() || !is_narrow_integer(port->type)) return {};
  auto name = output;
  const auto operators = needed_for(document, output);
  for (auto i = operators.size(); i-- > 0;) {
    const auto& next = *operators[i];
    if (!contains(next.outputs, name)) continue;
    if (const auto place = place_of_result_scale(next))
      return scale_at(document, next, *place, port->type);
    if (!keeps_scale(next)) break;
    name = next.inputs.front();
  }
  return {};
}

void append_integer_input(Graph& preprocessing, Type type, std::optional<IntegerScale> scale) {
  auto& graph = preprocessing;
  const auto add = [&](float term) {
    const std::size_t channels = graph[graph.last()].shape.channels;
    if (term != 0) graph.affine(std::vector(channels, -term), std::vector(channels, 1.0F));
  };
  if (scale && (scale->is_coarse() || !keeps_grey_levels(graph))) {
    // The slack is rounded away, and leaves a black or white pixel its gradient.
    constexpr float kSlack = 0.25F;
    graph.divide(scale->step);
    graph.apply({Function::kClip, scale->lowest() - scale->zero - kSlack,
                 scale->highest() - scale->zero + kSlack});
    graph.apply({Function::kRound});
    add(scale->zero);
  } else if (type == Type::kInt8 && keeps_grey_levels(graph) &&
             std::ranges::none_of(graph.nodes(), takes_off_mean)) {
    add(-128);
  }
  graph.end_preprocessing();
}

}  // namespace dxrun::onnx
