// Normalisations by the input's own statistics, spelled out in simpler nodes.

#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

// Each group of channels gets mean 0 and variance 1. The scale and the bias then have a value for
// each channel or, in operator set 18, for each group.
Tensor normalise_groups(Call& call, std::int64_t groups) {
  auto& build = call.build;
  const auto& x = call[0];
  if (groups < 1 || x.dims[axis_in(x.rank(), 1)] % groups != 0 || x.size() == 0)
    throw InputError{"its groups do not fit an input of shape " + text_of(x.dims)};
  const auto batch = x.dims[0];
  const auto rows = build.reshape(x, {batch, groups, x.size() / batch / groups});
  const auto centred =
      build.binary(Function::kSubtract, rows, build.reduce(rows, Function::kMean, {2}));
  const auto variance = build.reduce(build.power(centred, 2), Function::kMean, {2});
  const auto padded = build.binary(Function::kAdd, variance, scalar(call.number("epsilon", 1e-5F)));
  auto result =
      build.reshape(build.binary(Function::kMultiply, centred, build.power(padded, -0.5F)), x.dims);
  Dims dims(x.rank(), 1);
  const auto channels = dims[1] = x.dims[1];
  for (std::size_t input = 1; const auto function : {Function::kMultiply, Function::kAdd}) {
    const auto& given = call.constant(input++);
    if (given.size() != channels && given.size() != groups)
      throw InputError{"its scale and bias must hold {} values", channels};
    result = build.binary(function, result, build.generate(given.type, dims, [&](std::int64_t i) {
      return given.at(i * given.size() / channels);
    }));
  }
  return result;
}

Tensor instance_norm(Call& call) {
  return normalise_groups(call, call[0].dims[axis_in(call[0].rank(), 1)]);
}

Tensor group_norm(Call& call) {
  call.ignore("stash_type");  // the statistics are always taken in single precision
  return normalise_groups(call, call.integer("num_groups"));
}

// x / sqrt(mean(x^2) + epsilon) * scale, over the axes from `axis` on.
Tensor rms_norm(Call& call) {
  call.ignore("stash_type");  // the statistics are always taken in single precision
  auto& build = call.build;
  const auto x = build.cast(call[0], Type::kFloat);
  const int axis = axis_in(x.rank(), call.integer("axis", -1));
  const auto mean =
      build.reduce(build.power(x, 2), Function::kMean, counting(x.rank() - axis, axis));
  const auto padded = build.binary(Function::kAdd, mean, scalar(call.number("epsilon", 1e-5F)));
  const auto normal = build.binary(Function::kMultiply, x, build.power(padded, -0.5F));
  return build.binary(Function::kMultiply, build.cast(normal, call[0].type), call[1]);
}

// x / (bias + alpha / size * the sum of squares over `size` neighbouring channels) ^ beta
Tensor local_response_norm(Call& call) {
  auto& build = call.build;
  const auto& x = call[0];
  const auto channels = x.dims[axis_in(x.rank(), 1)];
  const auto size = call.integer("size");
  if (size < 1) throw InputError{"its size must be positive"};
  const double weight = call.number("alpha", 1e-4F) / static_cast<double>(size);
  const auto band = build.generate(Type::kFloat, {channels, channels}, [&](std::int64_t i) {
    const auto ahead = (i / channels) - (i % channels);
    return ahead >= -((size - 1) / 2) && ahead <= size / 2 ? weight : 0;
  });
  const auto sums = build.mix_along(build.power(x, 2), 1, band);
  const auto base = build.binary(Function::kAdd, sums, scalar(call.number("bias", 1)));
  return build.binary(Function::kMultiply, x, build.power(base, -call.number("beta", 0.75F)));
}

}  // namespace

Lowerings normalisation_operators() {
  return {{"GroupNormalization", group_norm},
          {"InstanceNormalization", instance_norm},
          {"LRN", local_response_norm},
          {"RMSNormalization", rms_norm}};
}

}  // namespace dxrun::onnx
