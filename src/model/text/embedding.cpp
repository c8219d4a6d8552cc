#include "model/text/embedding.hpp"

#include <ranges>

#include "base/ranges.hpp"
#include "model/onnx/passes.hpp"
#include "model/onnx/tensors.hpp"

namespace dxrun {
namespace {

using onnx::Operator;
using onnx::Unsupported;

// No name in a file has this form, since the codec writes % only before two hexadecimal digits.
constexpr const char* kEmbeddings = "%input";

double attribute_or_zero(const Operator& next, const std::string& name) {
  const auto found = next.attributes.find(name);
  const bool is_given = found != next.attributes.end() && found->second.numbers.has_values() &&
                        found->second.numbers.size() == 1;
  return is_given ? found->second.numbers.at(0) : 0;
}

// The one id that an operator sets apart, if that is all that it does with them.
std::optional<std::int64_t> id_set_apart(const onnx::Document& document, const Operator& next) {
  if (next.type == "Cast" && attribute_or_zero(next, "to") == static_cast<int>(onnx::Type::kBool))
    return 0;
  const auto* other = next.inputs.size() == 2 ? stored_tensor(document, next.inputs[1]) : nullptr;
  if (other == nullptr || !other->has_values() || other->size() != 1) return std::nullopt;
  const auto id = onnx::to_integer(other->at(0));
  if (next.type == "Equal" || (next.type == "Greater" && id == 0)) return id;
  return std::nullopt;
}

// It gives the new input the shape that the lookup's result had.
std::vector<Operator> in_place_of(const Operator& lookup) {
  const onnx::Attribute first_axis{onnx::scalar(0)};
  return {{"Shape", "", {lookup.inputs[1]}, {"%places"}},
          {"Concat", "", {"%places", "%width"}, {"%shape"}, {{"axis", first_axis}}},
          {"Reshape", lookup.name, {kEmbeddings, "%shape"}, lookup.outputs}};
}

}  // namespace

EmbeddedModel cut_at_embedding(const onnx::Document& document, const std::string& ids,
                               const std::string& output) {
  constexpr std::string_view kKeepIds[] = {"Cast",    "Flatten", "Identity",
                                           "Reshape", "Squeeze", "Unsqueeze"};
  EmbeddedModel model{document};
  auto& operators = model.rest.operators = {};
  std::set<std::string> holders{ids};
  const auto holds_ids = [&](const std::string& name) { return holders.contains(name); };
  for (const auto* next : needed_for(document, output)) {
    if (next->type.ends_with("QuantizeLinear") || next->type.ends_with("DequantizeLinear"))
      throw Unsupported{"is a quantised model of text"};
    operators.push_back(*next);
    if (std::ranges::none_of(next->inputs, holds_ids) || next->type == "Shape") continue;
    const bool is_first = holds_ids(next->inputs.front());
    const auto* table = stored_tensor(document, next->inputs.front());
    if (const auto id = is_first ? id_set_apart(document, *next) : std::nullopt) {
      model.special_ids.insert(*id);
    } else if (is_first && contains(kKeepIds, next->type)) {
      holders.insert(next->outputs.front());
    } else if (next->type == "Gather" && table != nullptr && table->floats && table->rank() == 2 &&
               table->size() > 0 && is_real(table->type) && attribute_or_zero(*next, "axis") == 0 &&
               !model.table.floats) {
      model.table = *table;
      operators.pop_back();
      std::ranges::move(in_place_of(*next), std::back_inserter(operators));
    } else {
      throw Unsupported{"{} \"{}\" uses the tokens' ids for more than one lookup of embeddings",
                        next->type, next->name};
    }
  }
  if (!model.table.floats) throw Unsupported{"looks up no embeddings"};
  std::erase_if(model.rest.initializers, [&](const auto& stored) {
    return stored.first != output && std::ranges::none_of(operators, [&](const Operator& next) {
             return contains(next.inputs, stored.first);
           });
  });
  model.rest.initializers["%width"] = onnx::integer_list({model.table.dims[1]});
  model.rest.inputs = {{kEmbeddings, model.table.type, {1, 0, model.table.dims[1]}}};
  return model;
}

void drop_dense_weights(onnx::Document& document) {
  // Readers come after their operands, so each is judged before those.
  std::set<std::string> valued;
  for (const auto& next : std::views::reverse(document.operators)) {
    const bool passes_on = next.type == "Identity" || next.type == "Transpose";
    if (passes_on && !valued.contains(next.outputs.front())) continue;
    for (std::size_t i = 0; i < next.inputs.size(); ++i) {
      if (i != 1 || (next.type != "MatMul" && next.type != "Gemm")) valued.insert(next.inputs[i]);
    }
  }
  for (auto& [name, tensor] : document.initializers) {
    if (tensor.rank() == 2 && !valued.contains(name)) tensor.floats.reset();
  }
}

}  // namespace dxrun
