// Highway compiles this file once for each instruction set, by including it again.
#include "backend/lanes/kernels.hpp"

#include <cmath>
#include <limits>
#include <map>

#include "base/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/lanes/kernels.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/cache_control.h>

#include "base/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
// These are parts of this file. They have no include guards, since each instruction set needs them.
#include "backend/winograd-inl.hpp"
#include "backend/lanes/simd/pool-inl.hpp"
#include "backend/lanes/simd/conv-inl.hpp"
#include "backend/lanes/simd/unpool-inl.hpp"
#include "backend/lanes/simd/learn-inl.hpp"
#include "backend/lanes/simd/epilogue-inl.hpp"
#include "backend/lanes/simd/product-inl.hpp"
#include "backend/lanes/simd/winograd-inl.hpp"
#include "backend/lanes/simd/im2col-inl.hpp"
// clang-format on

namespace dxrun::lanes::HWY_NAMESPACE {
namespace {

// The first kWidth outputs of a block, of which `count` are stored.
template <int kWidth>
void dense_block(int inputs, int count, const float* weights, const float* bias, const float* in,
                 float* out) {
  Vector sums[kWidth];
  DXRUN_UNROLL for (int o = 0; o < kWidth; ++o) sums[o] = broadcast(bias[o]);
  // Loads are the limit with AVX2, and a prefetch would be one more.
  for (int i = 0; i < inputs; ++i, weights += kDenseBlock) {
    const auto value = load(in, i);
    DXRUN_UNROLL for (int o = 0; o < kWidth; ++o) {
      sums[o] = fused(broadcast(weights[o]), value, sums[o]);
    }
  }
  DXRUN_UNROLL for (int o = 0; o < kWidth; ++o) {
    if (o < count) store(sums[o], out, o);
  }
}

void dense(int inputs, int outputs, const float* weights, const float* bias, const float* in,
           float* out) {
  constexpr int kNarrow = 8;
  for (std::ptrdiff_t first = 0; first < outputs; first += kDenseBlock) {
    const auto left = static_cast<int>(outputs - first);
    (left > kNarrow ? dense_block<kDenseBlock>
                    : dense_block<kNarrow>)(inputs, left, weights + (first * inputs), bias + first,
                                            in, out + (first * kLanes));
  }
}

void divide(std::size_t size, float divisor, const float* in, float* out) {
  for (std::size_t i = 0; i < size; ++i) store(hn::Div(load(in, i), broadcast(divisor)), out, i);
}

void affine(std::size_t size, float centre, float scale, const float* in, float* out) {
  for (std::size_t i = 0; i < size; ++i)
    store(hn::Mul(hn::Sub(load(in, i), broadcast(centre)), broadcast(scale)), out, i);
}

void add(std::size_t size, const float* a, const float* b, float* out) {
  for (std::size_t i = 0; i < size; ++i) store(hn::Add(load(a, i), load(b, i)), out, i);
}

void add_scaled(std::size_t size, float weight, const float* in, float* sum) {
  for (std::size_t i = 0; i < size; ++i)
    store(hn::Add(load(sum, i), hn::Mul(broadcast(weight), load(in, i))), sum, i);
}

void relu(std::size_t size, const float* in, float* out, LaneBits* off) {
  for (std::size_t i = 0; i < size; ++i) store(apply_relu(load(in, i), off[i]), out, i);
}

void relu_backward(std::size_t size, const LaneBits* off, const float* d_out, float* d_in) {
  for (std::size_t i = 0; i < size; ++i) store(zero_where(off + i, load(d_out, i)), d_in, i);
}

void summarise(Shape shape, bool rectify, const float* channel, float* summary) {
  auto total = broadcast(0);
  auto low = broadcast(std::numeric_limits<float>::infinity());
  auto high = hn::Neg(low);
  for (int y = 0; y < shape.height; ++y) {
    auto row = broadcast(0);  // summing by rows keeps the rounding error small
    for (int x = 0; x < shape.width; ++x, channel += kLanes) {
      const auto value = rectify ? rectified(load(channel, 0)) : load(channel, 0);
      row = hn::Add(row, value);
      low = hn::Min(low, value);
      high = hn::Max(high, value);
    }
    total = hn::Add(total, row);
  }
  store(mean_of(total, shape.area(), low, high), summary, 0);
  store(low, summary, 1);
  store(high, summary, 2);
}

}  // namespace

void offer(std::vector<Kernels>& all) {
  all.push_back({hwy::TargetName(HWY_TARGET),
                 kLanes,
                 {kTiles, kChannels},
                 conv,
                 conv_and_halve,
                 tiled_conv,
                 dense,
                 divide,
                 affine,
                 add,
                 add_scaled,
                 relu,
                 relu_backward,
                 max_pool,
                 max_pool_backward,
                 unpool_conv,
                 summarise,
                 learn_conv,
                 learn_dense,
                 learn_bias});
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dxrun::lanes {

const std::vector<Kernels>& available_kernels() {
  static const auto kAll = [] {
    // Lower targets are better. The baseline is visited a second time, as the fallback.
    std::map<std::int64_t, void (*)(std::vector<Kernels>&)> compiled;
#define DXRUN_COMPILED(TARGET, NAMESPACE) compiled.emplace(TARGET, NAMESPACE::offer);
    HWY_VISIT_TARGETS(DXRUN_COMPILED)
    std::vector<Kernels> all;
    for (const auto& [target, offer] : compiled) {
      if ((hwy::SupportedTargets() & target) != 0) offer(all);
    }
    return all;
  }();
  return kAll;
}

}  // namespace dxrun::lanes
#endif
