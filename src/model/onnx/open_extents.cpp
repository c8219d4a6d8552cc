// Decides from the operators what a file leaves open in the shape of its input.
#include <algorithm>
#include <set>

#include "model/onnx/passes.hpp"

namespace dxrun::onnx {
namespace {

// For each name, the stored tensor that its values begin with, if they do.
std::map<std::string, const Tensor*> stored_starts(const Document& document,
                                                   std::span<const Operator* const> operators) {
  constexpr std::string_view kPassOn[] = {"Cast",     "Concat",  "DequantizeLinear",
                                          "Identity", "Reshape", "Unsqueeze"};
  std::map<std::string, const Tensor*> starts;
  for (const auto& [name, tensor] : document.initializers) starts[name] = &tensor;
  for (const auto* next : operators) {
    if (next->type == "Constant" && !next->attributes.empty())
      starts[next->outputs.front()] = &next->attributes.begin()->second.numbers;
    if (std::ranges::count(kPassOn, next->type) > 0 && !next->inputs.empty())
      starts[next->outputs.front()] = starts[next->inputs.front()];
  }
  std::erase_if(starts, [](const auto& entry) {
    return !entry.second || entry.second->type == Type::kOther || entry.second->size() == 0;
  });
  return starts;
}

}  // namespace

bool takes_only_one(const Document& document, const std::string& output) {
  const auto operators = needed_for(document, output);
  const auto starts = stored_starts(document, operators);
  std::set<std::string> varying;
  std::set<std::string> joined;
  for (const auto& port : document.inputs) varying.insert(port.name);
  const auto varies = [&](const std::string& name) { return varying.contains(name); };
  for (const auto* next : operators) {
    if (next->type == "Concat") joined.insert(next->outputs.front());
    if (next->type == "Shape" || std::ranges::none_of(next->inputs, varies)) continue;
    varying.insert(next->outputs.begin(), next->outputs.end());
    const auto shape = starts.find(next->inputs.back());
    const bool sizes = next->type == "Resize" && next->inputs.size() == 4;
    if (shape == starts.end() || (next->type != "Reshape" && !sizes)) continue;
    // A shape that is stored whole, with no extent left open, fixes the number of values.
    const auto& extents = shape->second->integers;
    if (!extents) continue;
    const bool whole = !joined.contains(shape->first);
    if (extents->front() == 1 || (whole && std::ranges::min(*extents) > 0)) return true;
  }
  return false;
}

int channels_taken(const Document& document, const std::string& output, std::int64_t pixels) {
  const auto operators = needed_for(document, output);
  const auto starts = stored_starts(document, operators);
  for (const auto* next : operators) {
    const auto weights = next->inputs.size() > 1 ? starts.find(next->inputs[1]) : starts.end();
    if (weights == starts.end() || weights->second->rank() < 2) continue;
    const auto& dims = weights->second->dims;
    const auto number = [&](const char* name, double otherwise) {
      const auto found = next->attributes.find(name);
      const bool given = found != next->attributes.end() && found->second.numbers.integers &&
                         found->second.numbers.size() == 1;
      return given ? found->second.numbers.at(0) : otherwise;
    };
    if (next->type == "Conv") return dims[1] == 1 && number("group", 1) == 1 ? 1 : 3;
    if (next->type == "Gemm" || next->type == "MatMul")
      return dims[number("transB", 0) != 0 ? 1 : 0] == pixels ? 1 : 3;
  }
  return 3;
}

}  // namespace dxrun::onnx
