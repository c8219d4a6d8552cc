#include <algorithm>
#include <cmath>

#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

// The scale and the zero point, shaped so that they broadcast against the call's input.
struct Grid {
  explicit Grid(Call& call) : scales{call.constant(1)} {
    call.require("block_size", 0);
    const auto& x = call[0];
    const auto stated = call.integer("axis", 1);
    Dims dims(x.rank(), 1);
    if (scales.size() != 1) {
      axis = axis_in(x.rank(), stated);
      dims[axis] = x.dims[axis];
    }
    scales = call.build.reshape(scales, dims);
    zeros = call.has(2) ? call.build.reshape(call.constant(2), dims)
                        : call.build.expand(scalar(0), dims);
  }

  Affine affine() const { return {axis, floats_of(zeros), floats_of(scales)}; }

  Tensor scales;
  Tensor zeros;
  int axis = 0;
};

Unary range_of(Type type) {
  switch (type) {
    case Type::kUint8:
      return {Function::kClip, 0, 255};
    case Type::kInt8:
      return {Function::kClip, -128, 127};
    case Type::kUint16:
      return {Function::kClip, 0, 65535};
    case Type::kInt16:
      return {Function::kClip, -32768, 32767};
    default:
      throw Unsupported{"only integers of 8 and 16 bits are supported"};
  }
}

Tensor quantize(Call& call) {
  call.ignore("saturate");  // concerns 8-bit floats
  call.require("precision", 0);
  const auto& x = call[0];
  const Grid grid{call};
  const auto stated = std::clamp<std::int64_t>(call.integer("output_dtype", 0), 0, 255);
  auto type = stated == 0 ? Type::kUint8 : static_cast<Type>(stated);
  if (call.has(2)) type = call[2].type;
  const auto range = range_of(type);
  if (x.is_constant()) {
    return call.build.compute(type, {x, grid.scales, grid.zeros}, [&](auto values) {
      return range(std::nearbyint(static_cast<float>(values[0] / values[1])) + values[2]);
    });
  }
  const Quantization rule{grid.affine(), range.low(), range.high()};
  auto result = call.build.add({.op = Op::kQuantize, .attributes = rule, .dims = x.dims}, {x});
  result.type = type;
  return result;
}

Tensor dequantize(Call& call) {
  call.require("output_dtype", 0);
  auto& build = call.build;
  auto x = call[0];
  const Grid grid{call};
  if (x.is_constant()) {
    return build.compute(grid.scales.type, {x, grid.scales, grid.zeros},
                         [](auto values) { return (values[0] - values[2]) * values[1]; });
  }
  x.type = grid.scales.type;
  const auto& source = build.node_of(x);
  if (source.op != Op::kQuantize || source.as<Quantization>().grid != grid.affine())
    return build.affine(x, grid.axis, floats_of(grid.zeros), floats_of(grid.scales));
  x.node = source.input();
  return build.add({.op = Op::kRequantize, .attributes = source.attributes, .dims = source.dims},
                   {x});
}

}  // namespace

Lowerings quantization_operators() {
  return {{"DequantizeLinear", dequantize},
          {"QuantizeLinear", quantize},
          {"com.microsoft.DequantizeLinear", dequantize},
          {"com.microsoft.QuantizeLinear", quantize}};
}

}  // namespace dxrun::onnx
