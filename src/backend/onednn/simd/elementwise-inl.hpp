// Part of kernels.cpp, compiled once for each instruction set: functions of single elements.
namespace dxrun::onednn::HWY_NAMESPACE {

using namespace dxrun::HWY_NAMESPACE;

HWY_INLINE Vector get(const float* from) { return hn::LoadU(Tag{}, from); }
HWY_INLINE void put(Vector value, float* to) { hn::StoreU(value, Tag{}, to); }

// Highway's functions do not promise to keep NaN.
HWY_INLINE Vector or_nan(Vector x, Vector y) { return hn::IfThenElse(hn::IsNaN(x), x, y); }

// For x up to 0. What would be subnormal, and slow to compute with, becomes 0.
HWY_INLINE Vector exponential(Vector x) {
  const auto least = broadcast(-80);
  return or_nan(x, hn::IfThenZeroElse(hn::Lt(x, least), hn::Exp(Tag{}, hn::Max(x, least))));
}

// A function's value and its derivative. The compiler drops whichever is not used.
struct Tangent {
  Vector value;
  Vector slope;
};

HWY_INLINE Tangent sigmoid(Vector x) {
  const auto small = exponential(hn::Neg(hn::Abs(x)));
  const auto upper = broadcast(1) / (broadcast(1) + small);
  const auto lower = small * upper;
  return {hn::IfNegativeThenElse(x, lower, upper), lower * upper};
}

// Abramowitz and Stegun 1964, Eq. 7.1.26, which is off by at most 1.5e-7.
HWY_INLINE Tangent error_function(Vector x) {
  const auto t = broadcast(1) / times_plus(0.3275911, hn::Abs(x), broadcast(1));
  auto sum = times_plus(1.061405429, t, broadcast(-1.453152027F));
  for (const float term : {1.421413741F, -0.284496736F, 0.254829592F})
    sum = fused(sum, t, broadcast(term));
  const auto bell = exponential(hn::Neg(x * x));
  return {hn::CopySign(hn::NegMulAdd(sum * t, bell, broadcast(1)), x),
          broadcast(2 * std::numbers::inv_sqrtpi_v<float>) * bell};
}

HWY_INLINE Tangent hard_sigmoid(Vector x, float alpha, float beta) {
  const auto line = times_plus(alpha, x, broadcast(beta));
  const auto below = hn::Le(line, broadcast(0));
  const auto above = hn::Ge(line, broadcast(1));
  return {hn::IfThenZeroElse(below, hn::IfThenElse(above, broadcast(1), line)),
          hn::IfThenZeroElse(hn::Or(below, above), broadcast(alpha))};
}

// x times a gate, by the product rule.
HWY_INLINE Tangent gated(Vector x, Tangent gate) {
  return {x * gate.value, fused(x, gate.slope, gate.value)};
}

HWY_INLINE Tangent gelu(Vector x) {
  constexpr float kScale = 1 / std::numbers::sqrt2_v<float>;
  const auto [value, slope] = error_function(broadcast(kScale) * x);
  return gated(x, {times_plus(0.5, value, broadcast(0.5F)), broadcast(kScale / 2) * slope});
}

// (1 + tanh(u)) / 2 is the sigmoid of 2u.
HWY_INLINE Tangent gelu_tanh(Vector x) {
  constexpr float kLinear = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float kCubic = 0.044715F * kLinear;
  const auto [value, slope] = sigmoid(x * times_plus(kCubic, x * x, broadcast(kLinear)));
  return gated(x, {value, slope * times_plus(3 * kCubic, x * x, broadcast(kLinear))});
}

// Gives `loop` the function as one from a vector to its Tangent. False where there is none.
template <class Loop>
HWY_INLINE bool with_function(Unary unary, Loop loop) {
  const float alpha = unary.alpha;
  const float beta = unary.beta;
  switch (unary.function) {
    case Function::kErf:
      return loop([](Vector x) { return error_function(x); });
    case Function::kGelu:
      return loop([](Vector x) { return gelu(x); });
    case Function::kGeluTanh:
      return loop([](Vector x) { return gelu_tanh(x); });
    case Function::kHardSigmoid:
      return loop([=](Vector x) { return hard_sigmoid(x, alpha, beta); });
    case Function::kHardSwish:
      return loop([](Vector x) { return gated(x, hard_sigmoid(x, 1.0F / 6, 0.5F)); });
    case Function::kIsNan:
      return loop([](Vector x) {
        return Tangent{hn::IfThenElseZero(hn::IsNaN(x), broadcast(1)), broadcast(0)};
      });
    case Function::kLeakyRelu:
      return loop([=](Vector x) {
        const auto slope = hn::IfThenElse(hn::Gt(x, broadcast(0)), broadcast(1), broadcast(alpha));
        return Tangent{slope * x, slope};
      });
    case Function::kRaise:
      return alpha == 2 && loop([](Vector x) { return Tangent{x * x, x + x}; });
    case Function::kSigmoid:
      return loop([](Vector x) { return sigmoid(x); });
    case Function::kTanh:
      return loop([](Vector x) {
        const auto y = or_nan(x, hn::Tanh(Tag{}, x));
        return Tangent{y, hn::NegMulAdd(y, y, broadcast(1))};
      });
    default:
      return false;
  }
}

HWY_FLATTEN inline void unary(Unary function, Index size, const float* x, float* y) {
  const bool done = with_function(function, [=](auto tangent) {
    for (Index i = 0; i < size; i += kLanes) put(tangent(get(x + i)).value, y + i);
    return true;
  });
  for (Index i = 0; !done && i < size; ++i) y[i] = static_cast<float>(function(x[i]));
}

HWY_FLATTEN inline void unary_backward(Unary function, Index size, const float* x, const float* dy,
                                       float* dx) {
  const bool done = with_function(function, [=](auto tangent) {
    for (Index i = 0; i < size; i += kLanes) put(tangent(get(x + i)).slope * get(dy + i), dx + i);
    return true;
  });
  for (Index i = 0; !done && i < size; ++i)
    dx[i] = dy[i] * static_cast<float>(function.derivative(x[i]));
}

inline void binary(Function function, Index size, const float* a, const float* b, float* y) {
  const auto loop = [=](auto combine) {
    for (Index i = 0; i < size; i += kLanes) put(combine(get(a + i), get(b + i)), y + i);
  };
  switch (function) {
    case Function::kAdd:
      return loop([](Vector p, Vector q) { return p + q; });
    case Function::kSubtract:
      return loop([](Vector p, Vector q) { return p - q; });
    case Function::kMultiply:
      return loop([](Vector p, Vector q) { return p * q; });
    case Function::kDivide:
      return loop([](Vector p, Vector q) { return p / q; });
    default:
      throw std::logic_error{"no kernel for this function of two values"};
  }
}

inline void select(Index size, const float* condition, const float* a, const float* b, float* y) {
  for (Index i = 0; i < size; i += kLanes)
    put(hn::IfThenElse(hn::Eq(get(condition + i), broadcast(0)), get(b + i), get(a + i)), y + i);
}

inline void clip(float low, float high, Index size, const float* x, float* y,
                 std::uint8_t* clipped) {
  for (Index i = 0; i < size; i += kLanes, clipped += kLanes / 8) {
    const auto value = get(x + i);
    const auto below = hn::Le(value, broadcast(low));
    const auto above = hn::Ge(value, broadcast(high));
    put(hn::IfThenElse(below, broadcast(low), hn::IfThenElse(above, broadcast(high), value)),
        y + i);
    hn::StoreMaskBits(Tag{}, hn::Or(below, above), clipped);
  }
}

inline void clip_backward(Index size, const std::uint8_t* clipped, const float* dy, float* dx) {
  for (Index i = 0; i < size; i += kLanes, clipped += kLanes / 8)
    put(hn::IfThenZeroElse(hn::LoadMaskBits(Tag{}, clipped), get(dy + i)), dx + i);
}

inline void to_bf16(Index size, const float* x, void* y) {
  const hn::Rebind<hwy::bfloat16_t, Tag> narrow;
  for (Index i = 0; i < size; i += kLanes)
    hn::StoreU(hn::DemoteTo(narrow, get(x + i)), narrow, static_cast<hwy::bfloat16_t*>(y) + i);
}

}  // namespace dxrun::onednn::HWY_NAMESPACE
