#include "model/onnx/layers/layer_weights.hpp"

#include <cmath>

#include "base/ranges.hpp"
#include "model/onnx/tensors.hpp"

namespace dxrun::onnx {
namespace {

std::string operand_name(const Operator& next, std::size_t place) {
  return place < next.inputs.size() ? next.inputs[place] : "";
}

double attribute_or(const Operator& next, const std::string& name, double fallback) {
  const auto found = next.attributes.find(name);
  const bool is_given = found != next.attributes.end() &&
                        found->second.numbers.type != Type::kOther &&
                        found->second.numbers.size() == 1;
  return is_given ? found->second.numbers.at(0) : fallback;
}

const Operator* maker_of_operand(const Document& document, const std::string& name) {
  const auto found = std::ranges::find_if(
      document.operators, [&](const Operator& next) { return contains(next.outputs, name); });
  return found != document.operators.end() && !name.empty() ? &*found : nullptr;
}

bool is_dequantiser(const Operator* next) {
  return next != nullptr && float_type(*next) == "DequantizeLinear";
}

Tensor transposed_matrix(const Tensor& matrix) {
  const auto rows = matrix.dims[0];
  const auto columns = matrix.dims[1];
  std::vector<float> values(matrix.size());
  for (std::int64_t i = 0; i < matrix.size(); ++i)
    values[(i % columns * rows) + (i / columns)] = (*matrix.floats)[i];
  return float_tensor({columns, rows}, std::move(values));
}

std::optional<Tensor> stored_numbers(const Document& document, const std::string& name) {
  const auto* tensor = stored_tensor(document, name);
  if (tensor == nullptr || tensor->type == Type::kOther || tensor->size() == 0) return {};
  return *tensor;
}

// There is one scale and one zero point, or one for each place along the axis.
std::optional<Tensor> dequantised(const Document& document, const std::string& integers,
                                  const std::string& scale, const std::string& zero, int axis) {
  const auto tensor = stored_numbers(document, integers);
  const auto steps = stored_numbers(document, scale);
  const auto zeros = zero.empty() ? scalar(0) : stored_numbers(document, zero);
  if (!tensor || !steps || !zeros) return {};
  if (axis < 0) axis += tensor->rank();
  const bool has_axis = axis >= 0 && axis < tensor->rank();
  for (const auto count : {steps->size(), zeros->size()}) {
    if (count != 1 && (!has_axis || count != tensor->dims[axis])) return {};
  }
  const auto stride = has_axis ? strides_of(tensor->dims)[axis] : 1;
  std::vector<float> values(tensor->size());
  for (std::int64_t i = 0; i < tensor->size(); ++i) {
    const auto place = i / stride;
    values[i] = static_cast<float>((tensor->at(i) - zeros->at(place % zeros->size())) *
                                   steps->at(place % steps->size()));
  }
  return float_tensor(tensor->dims, std::move(values));
}

// Exporters leave a few copies, casts and transpositions between a stored tensor and its use.
std::optional<Tensor> real_operand(const Document& document, const std::string& name,
                                   int steps_left = 4) {
  const auto* maker = maker_of_operand(document, name);
  if (is_dequantiser(maker)) {
    return dequantised(document, operand_name(*maker, 0), operand_name(*maker, 1),
                       operand_name(*maker, 2), static_cast<int>(attribute_or(*maker, "axis", 1)));
  }
  constexpr std::string_view kKeepValues[] = {"Cast", "Identity", "Transpose"};
  if (maker != nullptr && steps_left > 0 && contains(kKeepValues, maker->type)) {
    auto source = real_operand(document, operand_name(*maker, 0), steps_left - 1);
    if (!source || maker->type != "Transpose") return source;
    return source->rank() == 2 ? std::optional{transposed_matrix(*source)} : std::nullopt;
  }
  const auto tensor = stored_numbers(document, name);
  return tensor && is_real(tensor->type) ? tensor : std::nullopt;
}

// `axis` is that of the outputs.
std::optional<Tensor> weight_operand(const Document& document, const Operator& first, int axis) {
  const auto operand = [&](std::size_t place) { return operand_name(first, place); };
  if (first.type.starts_with("QLinear") || first.type.ends_with("QGemm"))
    return dequantised(document, operand(3), operand(4), operand(5), axis);
  // Such an operator does not take the scale, which is known by the name that the quantiser gives.
  if (first.type.ends_with("Integer"))
    return dequantised(document, operand(1), float_name(operand(1)) + "_scale", operand(3), axis);
  return real_operand(document, operand(1));
}

}  // namespace

std::vector<float> weights_of(const Document& document, const FileLayer& layer) {
  if (!layer.has_weights()) return {};
  const auto& first = layer.operators.front();
  const bool outputs_first = layer.kind == "Conv" || attribute_or(first, "transB", 0) != 0;
  const auto stored = weight_operand(document, first, outputs_first ? 0 : -1);
  if (!stored || stored->rank() < 2) return {};
  const auto outputs = outputs_first ? stored->dims.front() : stored->dims.back();
  const auto each = stored->size() / outputs;

  std::vector<double> factors(outputs, 1);
  for (const auto& next : layer.operators) {
    if (next.type != "BatchNormalization") continue;
    const auto gain = real_operand(document, operand_name(next, 1));
    const auto variance = real_operand(document, operand_name(next, 4));
    if (!gain || !variance || gain->size() != outputs || variance->size() != outputs) return {};
    for (std::int64_t i = 0; i < outputs; ++i)
      factors[i] *= gain->at(i) / std::sqrt(variance->at(i) + attribute_or(next, "epsilon", 1e-5));
  }
  std::vector<float> weights;
  weights.reserve(stored->size());
  for (std::int64_t output = 0; output < outputs; ++output) {
    for (std::int64_t i = 0; i < each; ++i) {
      const auto place = outputs_first ? (output * each) + i : (i * outputs) + output;
      weights.push_back(static_cast<float>(factors[output] * stored->at(place)));
    }
  }
  return weights;
}

std::vector<LayerConstant> constants_of(const Document& document, const FileLayer& layer) {
  std::vector<LayerConstant> constants;
  for (const auto& next : layer.operators) {
    if (float_type(next) != next.type) return {};
    const bool has_weights = layer.has_weights() && &next == &layer.operators.front();
    for (std::size_t place = has_weights ? 2 : 0; place < next.inputs.size(); ++place) {
      if (const auto tensor = real_operand(document, next.inputs[place]))
        constants.push_back({float_name(next.inputs[place]), floats_of(*tensor)});
    }
  }
  return constants;
}

bool has_integer_weights(const Document& document, const FileLayer& layer) {
  if (!layer.has_weights()) return false;
  const auto& first = layer.operators.front();
  return float_type(first) != first.type ||
         is_dequantiser(maker_of_operand(document, operand_name(first, 1)));
}

}  // namespace dxrun::onnx
