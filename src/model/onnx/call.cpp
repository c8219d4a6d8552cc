#include "model/onnx/call.hpp"

#include <algorithm>

namespace dxrun::onnx {

const Tensor& Call::operator[](std::size_t input) const {
  if (input < inputs_.size()) {
    if (const auto& given = inputs_[input]) return *given;
  }
  throw InputError{"lacks input {}", input};
}

const Tensor& Call::constant(std::size_t input) const {
  const auto& tensor = (*this)[input];
  if (tensor.is_constant()) return tensor;
  throw Unsupported{"input {} depends on the model's input, which is not supported", input};
}

double Call::value(std::size_t input) const {
  if (constant(input).size() != 1) throw InputError{"input {} must be one value", input};
  return constant(input).at(0);
}

std::vector<Tensor> Call::inputs() const {
  std::vector all{(*this)[0]};
  while (all.size() < inputs_.size()) all.push_back((*this)[all.size()]);
  return all;
}

std::optional<Tensor> Call::numbers(const std::string& name) {
  const auto found = source_.attributes.find(name);
  if (found == source_.attributes.end()) return {};
  read_.insert(name);
  if (found->second.numbers.type == Type::kOther)
    throw Unsupported{"attribute {} is of a type that is not supported", name};
  return found->second.numbers;
}

float Call::number(const std::string& name, float fallback) {
  const auto given = numbers(name).value_or(scalar(fallback));
  if (given.size() != 1) throw InputError{"attribute {} must be one number", name};
  return static_cast<float>(given.at(0));
}

std::int64_t Call::integer(const std::string& name, std::optional<std::int64_t> fallback) {
  const auto given = list(name);
  if (!given && fallback) return *fallback;
  if (!given || given->size() != 1) throw InputError{"attribute {} must be one integer", name};
  return given->front();
}

std::string Call::text(const std::string& name, const std::string& fallback) {
  read_.insert(name);
  const auto found = source_.attributes.find(name);
  return found == source_.attributes.end() ? fallback : found->second.text;
}

std::optional<Dims> Call::list(const std::string& name, std::size_t input) {
  if (has(input)) return integers_of(constant(input));
  if (const auto given = numbers(name)) return integers_of(*given);
  return {};
}

void Call::require(const std::string& name, std::int64_t value) {
  if (const auto given = integer(name, value); given != value)
    throw Unsupported{"{} = {} is not supported", name, given};
}

void Call::finish() const {
  for (const auto& [name, attribute] : source_.attributes) {
    if (!read_.contains(name)) throw Unsupported{"attribute {} is not supported", name};
  }
}

int axis_in(int rank, std::int64_t axis) {
  if (axis < -rank || axis >= rank)
    throw InputError{"there is no axis {} in a tensor of {} axes", axis, rank};
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims axes_in(int rank, Dims axes) {
  for (auto& axis : axes) axis = axis_in(rank, axis);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) throw InputError{"names an axis twice"};
  return axes;
}

}  // namespace dxrun::onnx
