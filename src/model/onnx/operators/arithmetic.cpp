#include <algorithm>
#include <cmath>

#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

using enum Function;

template <Function kFunction>
Tensor unary(Call& call) {
  return call.build.unary(call[0], {kFunction});
}

template <Function kFunction>
Tensor binary(Call& call) {
  return call.build.binary(kFunction, call[0], call[1]);
}

template <Function kFunction>
Tensor fold(Call& call) {
  const auto inputs = call.inputs();
  auto result = inputs.front();
  for (const auto& next : std::span{inputs}.subspan(1))
    result = call.build.binary(kFunction, result, next);
  return result;
}

Tensor reduce_by(Call& call, Function function, const Tensor& x) {
  auto axes = axes_in(x.rank(), call.list("axes", 1).value_or(Dims{}));
  if (call.integer("noop_with_empty_axes", 0) == 0 && axes.empty()) axes = counting(x.rank());
  auto result = call.build.reduce(x, function, axes);
  if (call.integer("keepdims", 1) != 0) return result;
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) dims.push_back(x.dims[axis]);
  }
  return call.build.reshape(result, dims);
}

template <Function kFunction>
Tensor reduce(Call& call) {
  return reduce_by(call, kFunction, call[0]);
}

Tensor sum_of_squares(Call& call) { return reduce_by(call, kAdd, call.build.power(call[0], 2)); }

Tensor mish(Call& call) {
  auto& build = call.build;
  return build.binary(kMultiply, call[0], build.unary(build.unary(call[0], {kSoftplus}), {kTanh}));
}

template <int kLower, int kUpper>
Tensor at_most(Call& call) {
  auto& build = call.build;
  return build.binary(kMaximum, build.binary(kLess, call[kLower], call[kUpper]),
                      build.binary(kEqual, call[0], call[1]));
}

Tensor clip(Call& call) {
  const auto low = call.has(1) ? static_cast<float>(call.value(1)) : call.number("min", -INFINITY);
  const auto high = call.has(2) ? static_cast<float>(call.value(2)) : call.number("max", INFINITY);
  if (std::isnan(low) || std::isnan(high)) throw InputError{"has NaN as a bound"};
  return call.build.unary(call[0], {kClip, std::min(low, high), high});
}

Tensor cast(Call& call, std::int64_t to) {
  call.ignore("saturate");  // both concern 8-bit floats
  call.ignore("round_mode");
  const auto type = static_cast<Type>(std::clamp<std::int64_t>(to, 0, 255));
  if (!is_known(type)) throw Unsupported{"data type {} is not supported", to};
  return call.build.cast(call[0], type);
}

Tensor modulo(Call& call) {
  const bool sign_of_dividend = call.integer("fmod", 0) != 0;
  return call.build.compute(call[0].type, {call.constant(0), call.constant(1)}, [&](auto values) {
    const double rest = std::fmod(values[0], values[1]);
    return sign_of_dividend || rest * values[1] >= 0 ? rest : rest + values[1];
  });
}

Tensor gelu(Call& call) {
  const auto kind = call.text("approximate", "none");
  if (kind != "none" && kind != "tanh")
    throw Unsupported{"approximate = " + kind + " is not supported"};
  return call.build.unary(call[0], {kind == "tanh" ? kGeluTanh : kGelu});
}

Tensor parametric_relu(Call& call) {
  auto& build = call.build;
  const auto below = build.binary(kMultiply, build.unary(call[0], {kClip, -INFINITY, 0}), call[1]);
  return build.binary(kAdd, build.unary(call[0], {kClip, 0, INFINITY}), below);
}

Tensor swish(Call& call) {
  auto& build = call.build;
  const auto scaled = build.binary(kMultiply, call[0], scalar(call.number("alpha", 1)));
  return build.binary(kMultiply, call[0], build.unary(scaled, {kSigmoid}));
}

Tensor scaler(Call& call) {
  auto centres = floats_of(call.numbers("offset").value_or(scalar(0)));
  auto scales = floats_of(call.numbers("scale").value_or(scalar(1)));
  if (centres.size() == 1) centres = std::vector(scales.size(), centres.front());
  if (scales.size() == 1) scales = std::vector(centres.size(), scales.front());
  return call.build.affine(call[0], axis_in(call[0].rank(), -1), centres, scales);
}

}  // namespace

Lowerings arithmetic_operators() {
  return {
      {"Abs", unary<kAbs>},
      {"Add", binary<kAdd>},
      {"And", binary<kMinimum>},
      {"Atan", [](Call& call) { return call.build.unary(call[0], {kAtan, 1}); }},
      {"Cast", [](Call& call) { return cast(call, call.integer("to")); }},
      {"CastLike", [](Call& call) { return cast(call, static_cast<int>(call[1].type)); }},
      {"Ceil", unary<kCeil>},
      {"Clip", clip},
      {"Div", binary<kDivide>},
      {"Elu",
       [](Call& call) { return call.build.unary(call[0], {kElu, call.number("alpha", 1), 1}); }},
      {"Equal", binary<kEqual>},
      {"Erf", unary<kErf>},
      {"Exp", unary<kExp>},
      {"Floor", unary<kFloor>},
      {"Gelu", gelu},
      {"Greater", [](Call& call) { return call.build.binary(kLess, call[1], call[0]); }},
      {"GreaterOrEqual", at_most<1, 0>},
      {"HardSigmoid",
       [](Call& call) {
         return call.build.unary(
             call[0], {kHardSigmoid, call.number("alpha", 0.2F), call.number("beta", 0.5F)});
       }},
      {"HardSwish", unary<kHardSwish>},
      {"IsNaN", unary<kIsNan>},
      {"LeakyRelu",
       [](Call& call) {
         return call.build.unary(call[0], {kLeakyRelu, call.number("alpha", 0.01F)});
       }},
      {"Less", binary<kLess>},
      {"LessOrEqual", at_most<0, 1>},
      {"Log", unary<kLog>},
      {"Max", fold<kMaximum>},
      {"Min", fold<kMinimum>},
      {"Mish", mish},
      {"Mod", modulo},
      {"Mul", binary<kMultiply>},
      {"Neg", [](Call& call) { return call.build.binary(kMultiply, call[0], scalar(-1)); }},
      {"Not", [](Call& call) { return call.build.binary(kEqual, call[0], scalar(0)); }},
      {"Or", binary<kMaximum>},
      {"PRelu", parametric_relu},
      {"Pow", binary<kPower>},
      {"Reciprocal", [](Call& call) { return call.build.power(call[0], -1); }},
      {"ReduceL2", [](Call& call) { return call.build.power(sum_of_squares(call), 0.5F); }},
      {"ReduceMax", reduce<kMaximum>},
      {"ReduceMean", reduce<kMean>},
      {"ReduceMin", reduce<kMinimum>},
      {"ReduceProd", reduce<kMultiply>},
      {"ReduceSum", reduce<kAdd>},
      {"ReduceSumSquare", sum_of_squares},
      {"Relu", [](Call& call) { return call.build.unary(call[0], {kClip, 0, INFINITY}); }},
      {"Selu",
       [](Call& call) {
         return call.build.unary(
             call[0], {kElu, call.number("alpha", 1.6732632F), call.number("gamma", 1.050701F)});
       }},
      {"Sigmoid", unary<kSigmoid>},
      {"Sign", unary<kSign>},
      {"Softplus", unary<kSoftplus>},
      {"Sqrt", [](Call& call) { return call.build.power(call[0], 0.5F); }},
      {"Sub", binary<kSubtract>},
      {"Sum", fold<kAdd>},
      {"Swish", swish},
      {"Tanh", unary<kTanh>},
      {"Where", [](Call& call) { return call.build.where(call[0], call[1], call[2]); }},
      {"ai.onnx.ml.Scaler", scaler},
  };
}

}  // namespace dxrun::onnx
