#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/onnx/call.hpp"
#include "model/onnx/passes.hpp"

namespace dxrun::onnx {
namespace {

constexpr std::int64_t kOldestOpset = 7;

const Lowerings& lowerings() {
  static const auto all = [] {
    auto table = arithmetic_operators();
    table.merge(layer_operators());
    table.merge(normalisation_operators());
    table.merge(position_operators());
    table.merge(quantization_operators());
    table.emplace("Attention", attention);
    table.emplace("Einsum", einsum);
    table.emplace("Resize", resize);
    table.merge(shape_operators());
    return table;
  }();
  return all;
}

std::int64_t stored_values(const Document& document) {
  std::int64_t count = 0;
  const auto add = [&](const Tensor& tensor) {
    count += tensor.type == Type::kOther ? 0 : tensor.size();
  };
  for (const auto& [name, tensor] : document.initializers) add(tensor);
  for (const auto& next : document.operators) {
    for (const auto& [name, attribute] : next.attributes) add(attribute.numbers);
  }
  return count;
}

// Tensors by name. A computed constant is let go after its last use.
class Scope {
 public:
  Scope(const Document& document, std::span<const Operator* const> operators)
      : tensors_{document.initializers} {
    for (const auto* next : operators) {
      for (const auto& name : next->inputs) ++uses_[name];
    }
  }

  void put(const std::string& name, Tensor tensor) { tensors_[name] = std::move(tensor); }

  Tensor take(const std::string& name) {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) {
      throw Unsupported{
          "\"{}\" is not defined before it is read, or is an operator's side "
          "output, which is not supported",
          name};
    }
    auto tensor = found->second;
    if (tensor.type == Type::kOther)
      throw Unsupported{"\"{}\" has a data type that is not supported", name};
    if (--uses_[name] == 0) tensors_.erase(found);
    return tensor;
  }

 private:
  std::map<std::string, Tensor> tensors_;
  std::map<std::string, std::ptrdiff_t> uses_;
};

// Whole numbers are held as floats, which is only right if nothing computes with them as integers.
void define_inputs(const Document& document, const Binding& binding, const Dims& dims,
                   Builder& builder, Scope& scope) {
  const auto whole = builder.input(dims);
  for (std::size_t i = 0; const auto& port : document.inputs) {
    auto part = whole;
    if (const auto feature = binding.inputs[i++].feature) {
      auto own = port.dims;
      own.front() = dims.front();
      part = builder.reshape(builder.gather(whole, 1, {static_cast<std::int64_t>(*feature)}), own);
    }
    if (is_real(port.type)) part = builder.cast(part, port.type);
    part.type = port.type;
    scope.put(port.name, part);
    for (const auto& next : document.operators) {
      if (!is_real(port.type) && std::ranges::count(next.inputs, port.name) > 0 &&
          next.type != "Cast" && next.type != "Shape" && !next.type.ends_with("DequantizeLinear"))
        throw Unsupported{"computes with integers, which have no gradient"};
    }
  }
}

}  // namespace

std::vector<const Operator*> needed_for(const Document& document, const std::string& output) {
  std::map<std::string, const Operator*> makers;
  for (const auto& next : document.operators) {
    for (const auto& name : next.outputs) makers[name] = &next;
  }
  makers.erase("");
  std::set<const Operator*> seen;
  std::vector<std::pair<const Operator*, std::size_t>> path;  // with the inputs followed so far
  const auto follow = [&](const std::string& name) {
    const auto found = makers.find(name);
    if (found != makers.end() && seen.insert(found->second).second)
      path.emplace_back(found->second, 0);
  };
  std::vector<const Operator*> needed;
  for (follow(output); !path.empty();) {
    const auto* next = path.back().first;
    if (const auto input = path.back().second++; input < next->inputs.size()) {
      follow(next->inputs[input]);
      continue;
    }
    path.pop_back();
    needed.push_back(next);
  }
  return needed;
}

Program lower(const Document& document, const Binding& binding, const Dims& input,
              const std::string& output) {
  const auto operators = needed_for(document, output);
  std::set<std::string> unsupported;
  for (const auto* next : operators) {
    if (!lowerings().contains(next->type)) unsupported.insert(next->type);
  }
  if (!unsupported.empty()) {
    throw Unsupported{"uses operators that are not supported: {}",
                      join({unsupported.begin(), unsupported.end()}, ", ")};
  }
  if (document.opset < kOldestOpset)
    throw Unsupported{"uses operator set {}, and those before {} are not supported", document.opset,
                      kOldestOpset};
  Builder builder{stored_values(document)};
  Scope scope{document, operators};
  define_inputs(document, binding, input, builder, scope);
  for (const auto* next : operators) {
    const auto& name = next->name.empty() ? next->outputs.front() : next->name;
    builder.set_name(name);
    try {
      std::vector<std::optional<Tensor>> inputs;
      for (const auto& source : next->inputs)
        inputs.push_back(source.empty() ? std::nullopt : std::optional{scope.take(source)});
      Call call{builder, *next, std::move(inputs), document.opset};
      scope.put(next->outputs.front(), lowerings().at(next->type)(call));
      call.finish();
      for (std::size_t i = 1; const auto& further : call.further_outputs)
        scope.put(next->outputs[i++], further);
    } catch (const Unsupported& error) {
      throw Unsupported{"{} \"{}\": {}", next->type, name, error.what()};
    } catch (const InputError& error) {
      throw InputError{"{} \"{}\": {}", next->type, name, error.what()};
    }
  }
  auto scores = scope.take(output);
  if (const auto& scale = binding.output_scale) {
    const Operator last{.type = "DequantizeLinear", .outputs = {output}};
    Call call{builder, last, {scores, scalar(scale->step), scalar(scale->zero)}, document.opset};
    scores = lowerings().at(last.type)(call);
  }
  auto program = builder.finish(scores);
  const auto result = static_cast<TensorId>(program.size()) - 1;
  return prune(std::move(program), result);
}

}  // namespace dxrun::onnx
