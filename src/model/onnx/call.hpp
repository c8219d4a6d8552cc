#pragma once

#include <set>

#include "base/error.hpp"
#include "model/onnx/builder.hpp"

namespace dxrun::onnx {

// One operator with its inputs, as the function that lowers it sees it. Whatever is missing or of
// the wrong kind throws an InputError.
class Call {
 public:
  Call(Builder& builder, const Operator& source, std::vector<std::optional<Tensor>> inputs,
       std::int64_t version)
      : build{builder}, opset{version}, source_{source}, inputs_{std::move(inputs)} {}

  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input]; }
  const Tensor& operator[](std::size_t input) const;
  const Tensor& constant(std::size_t input) const;
  // A constant of one value.
  double value(std::size_t input) const;
  std::vector<Tensor> inputs() const;
  std::size_t outputs() const { return source_.outputs.size(); }

  // Attributes.
  std::optional<Tensor> numbers(const std::string& name);
  float number(const std::string& name, float fallback);
  std::int64_t integer(const std::string& name, std::optional<std::int64_t> fallback = {});
  std::string text(const std::string& name, const std::string& fallback);
  // An attribute in older operator sets, and an input in newer ones.
  std::optional<Dims> list(const std::string& name, std::size_t input = SIZE_MAX);
  // Refuses any other value.
  void require(const std::string& name, std::int64_t value);
  // For one that has no bearing on the results that are supported.
  void ignore(const std::string& name) { read_.insert(name); }
  // Refuses the attributes that nothing has asked for.
  void finish() const;

  Builder& build;
  std::int64_t opset;
  std::vector<Tensor> further_outputs;

 private:
  const Operator& source_;
  std::vector<std::optional<Tensor>> inputs_;
  std::set<std::string> read_;
};

// Counts a negative axis from the end.
int axis_in(int rank, std::int64_t axis);
// Ascending.
Dims axes_in(int rank, Dims axes);

using Lowering = Tensor (*)(Call&);
using Lowerings = std::map<std::string, Lowering>;

Lowerings arithmetic_operators();
Lowerings layer_operators();
Lowerings normalisation_operators();
Lowerings position_operators();
Lowerings quantization_operators();
Lowerings shape_operators();
Tensor attention(Call& call);
Tensor einsum(Call& call);
Tensor resize(Call& call);

// As ONNX's MatMul. A constant matrix on the right makes it a dense layer.
Tensor multiply(Builder& build, Tensor a, Tensor b);

}  // namespace dxrun::onnx
