// The transforms of winograd.hpp along one axis. A file of kernels includes this once for each
// instruction set, so it has no include guard.
namespace dxrun::HWY_NAMESPACE {

HWY_INLINE Vector times_plus(double factor, Vector value, Vector addend) {
  return fused(broadcast(static_cast<float>(factor)), value, addend);
}

inline constexpr double kInnerSquare = kInnerPoint * kInnerPoint;
inline constexpr double kOuterSquare = kOuterPoint * kOuterPoint;

// B' d
HWY_INLINE void transform_input(const Vector (&d)[kPatchSide], Vector (&t)[kPatchSide]) {
  const auto inner_even = times_plus(-kOuterSquare, d[2], d[4]);
  const auto inner_odd = times_plus(-kOuterSquare, d[1], d[3]);
  const auto outer_even = times_plus(-kInnerSquare, d[2], d[4]);
  const auto outer_odd = times_plus(-kInnerSquare, d[1], d[3]);
  t[0] = times_plus(-kInnerSquare - kOuterSquare, d[2], hn::Add(d[0], d[4]));
  t[1] = times_plus(kInnerPoint, inner_odd, inner_even);
  t[2] = times_plus(-kInnerPoint, inner_odd, inner_even);
  t[3] = times_plus(kOuterPoint, outer_odd, outer_even);
  t[4] = times_plus(-kOuterPoint, outer_odd, outer_even);
  t[5] = times_plus(-kInnerSquare - kOuterSquare, d[3], hn::Add(d[1], d[5]));
}

// A' m, where the inner points' m already holds a factor of kInnerPoint.
HWY_INLINE void transform_output(const Vector (&m)[kPatchSide], Vector (&y)[kTileSide]) {
  const auto inner_even = hn::Add(m[1], m[2]);
  const auto inner_odd = hn::Sub(m[1], m[2]);
  const auto outer_even = hn::Add(m[3], m[4]);
  const auto outer_odd = hn::Sub(m[3], m[4]);

  y[0] = times_plus(kOuterPoint, inner_even, hn::Add(m[0], outer_even));
  y[1] = times_plus(kOuterPoint, outer_odd, inner_odd);
  y[2] = times_plus(kOuterSquare, outer_even, hn::Mul(broadcast(kInnerPoint), inner_even));
  y[3] =
      times_plus(kOuterPoint * kOuterSquare, outer_odd, times_plus(kInnerSquare, inner_odd, m[5]));
}

}  // namespace dxrun::HWY_NAMESPACE
