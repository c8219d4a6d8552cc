// Highway compiles this file once for each instruction set, by including it again.
#include "backend/onednn/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "backend/onednn/library.hpp"
#include "base/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/onednn/kernels.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>

#include "base/vector-inl.hpp"

// A vector's mask must fill whole bytes, so the back end needs AVX2 at least.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
// These are parts of this file. They have no include guards, since each instruction set needs them.
#include "backend/winograd-inl.hpp"
#include "backend/onednn/simd/elementwise-inl.hpp"
#include "backend/onednn/simd/rows-inl.hpp"
#include "backend/onednn/simd/winograd-inl.hpp"
// clang-format on

namespace dxrun::onednn::HWY_NAMESPACE {

constexpr Kernels kKernels{unary,
                           unary_backward,
                           binary,
                           select,
                           clip,
                           clip_backward,
                           to_bf16,
                           move,
                           summarise,
                           softmax,
                           softmax_backward,
                           layer_norm,
                           layer_norm_backward,
                           multiply_vector,
                           weigh_rows,
                           max_pool,
                           max_pool_backward,
                           transform_patch,
                           transform_products,
                           multiply,
                           kPanel};

}  // namespace dxrun::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace dxrun::onednn {

const Kernels& kernels() {
#if HWY_TARGETS & HWY_AVX3
  if (processor().has_avx512) return N_AVX3::kKernels;
#endif
#if HWY_TARGETS & HWY_AVX2
  return N_AVX2::kKernels;
#else
  throw std::logic_error{"the onednn back end has no kernels for this CPU"};
#endif
}

}  // namespace dxrun::onednn
#endif
