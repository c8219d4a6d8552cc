// softmax(scale * Q K' + mask) V, spelled out in simpler nodes.
#include <cmath>

#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

// As [batch, head, token, feature]. With three axes, a token's heads lie side by side.
Tensor by_heads(Call& call, std::size_t input, const std::string& count) {
  const auto& x = call[input];
  if (x.rank() != call[0].rank() || (x.rank() != 3 && x.rank() != 4) || x.size() == 0)
    throw InputError{"input {} has the shape {}, which does not fit", input, text_of(x.dims)};
  if (x.rank() == 4) {
    call.require(count, x.dims[1]);
    return x;
  }
  const auto heads = call.integer(count);
  if (heads < 1) throw InputError{"{} must be positive", count};
  const auto split = call.build.reshape(x, {x.dims[0], x.dims[1], heads, x.dims[2] / heads});
  return call.build.transpose(split, {0, 2, 1, 3});
}

// Neighbouring heads of the queries may share one of the keys and values.
Tensor keys_or_values(Call& call, std::size_t input, std::int64_t heads) {
  const auto x = by_heads(call, input, "kv_num_heads");
  if (heads % x.dims[1] != 0)
    throw InputError{"{} heads of queries cannot share {} of keys", heads, x.dims[1]};
  auto sources = counting(heads);
  for (auto& source : sources) source /= heads / x.dims[1];
  return call.build.gather(x, 1, sources);
}

Tensor masked(Call& call, Tensor scores) {
  auto& build = call.build;
  const auto keys = scores.dims[3];
  if (call.has(3)) {
    auto mask = call[3];
    if (mask.rank() == 0 || mask.dims.back() != keys)
      throw Unsupported{"a mask that is shorter than the keys is not supported"};
    if (mask.type == Type::kBool) mask = build.where(mask, scalar(0), scalar(-INFINITY));
    scores = build.binary(Function::kAdd, scores, mask);
  }
  if (call.integer("is_causal", 0) == 0) return scores;
  const auto ahead = build.generate(Type::kFloat, {scores.dims[2], keys}, [&](std::int64_t i) {
    return i % keys > i / keys ? -INFINITY : 0;
  });
  return build.binary(Function::kAdd, scores, ahead);
}

}  // namespace

Tensor attention(Call& call) {
  if (call.has(4) || call.has(5) || call.has(6))
    throw Unsupported{"a cache of keys and values is not supported"};
  call.ignore("qk_matmul_output_mode");  // of a side output
  call.ignore("softmax_precision");      // its sums are always taken in single precision
  auto& build = call.build;
  const auto times = [&](const Tensor& x, float factor) {
    return build.binary(Function::kMultiply, x, scalar(factor));
  };
  const auto queries = by_heads(call, 0, "q_num_heads");
  const auto keys = build.transpose(keys_or_values(call, 1, queries.dims[1]), {0, 1, 3, 2});
  const float scale = call.number("scale", 1 / std::sqrt(static_cast<float>(queries.dims[3])));
  auto scores = multiply(build, times(queries, scale), keys);
  if (const float cap = call.number("softcap", 0); cap > 0)
    scores = times(build.unary(times(scores, 1 / cap), {Function::kTanh}), cap);
  scores = masked(call, scores);
  if (scores.rank() != 4) throw InputError{"its mask has more than four axes"};
  const auto shares =
      build.add({.op = Op::kSoftmax, .attributes = Softmax{3}, .dims = scores.dims}, {scores});
  auto mixed = multiply(build, shares, keys_or_values(call, 2, queries.dims[1]));
  if (call[0].rank() == 4) return mixed;
  return build.reshape(build.transpose(mixed, {0, 2, 1, 3}),
                       {mixed.dims[0], mixed.dims[2], mixed.dims[1] * mixed.dims[3]});
}

}  // namespace dxrun::onnx
