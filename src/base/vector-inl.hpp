// Compiled once for each instruction set: what all vector kernels are written in.
#if defined(DXRUN_BASE_VECTOR) == defined(HWY_TARGET_TOGGLE)
#ifdef DXRUN_BASE_VECTOR
#undef DXRUN_BASE_VECTOR
#else
#define DXRUN_BASE_VECTOR
#endif

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace dxrun::HWY_NAMESPACE {

#define DXRUN_UNROLL _Pragma("GCC unroll 32")

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr std::ptrdiff_t kLanes = hn::MaxLanes(Tag{});

HWY_INLINE Vector broadcast(float value) { return hn::Set(Tag{}, value); }

template <class Index>
HWY_INLINE Vector load(const float* array, Index index) {
  return hn::Load(Tag{}, array + (static_cast<std::ptrdiff_t>(index) * kLanes));
}

template <class Index>
HWY_INLINE void store(Vector value, float* array, Index index) {
  hn::Store(value, Tag{}, array + (static_cast<std::ptrdiff_t>(index) * kLanes));
}

// a * b + c with one rounding, also where that is slow, so that all targets give the same bits.
#if HWY_NATIVE_FMA
HWY_INLINE Vector fused(Vector a, Vector b, Vector c) { return hn::MulAdd(a, b, c); }
#else
HWY_NOINLINE inline Vector fused(Vector a, Vector b, Vector c) {
  HWY_ALIGN float parts[3][kLanes];
  store(a, parts[0], 0);
  store(b, parts[1], 0);
  store(c, parts[2], 0);
  for (int i = 0; i < kLanes; ++i) parts[2][i] = std::fma(parts[0][i], parts[1][i], parts[2][i]);
  return load(parts[2], 0);
}
#endif

// Makes the compiler forget what it has loaded through the pointer. It would rather keep those
// vectors in registers and spill the sums, which halves the speed.
HWY_INLINE void reload_if_short_of_registers(const float*& array) {
  if constexpr (HWY_REGISTERS <= 16) asm volatile("" : "+r"(array));
}

// Keeps NaN, which Max would treat differently from one target to the next.
HWY_INLINE Vector rectified(Vector value) {
  return hn::IfThenZeroElse(hn::Le(value, broadcast(0)), value);
}

}  // namespace dxrun::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
