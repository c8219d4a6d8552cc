// Part of kernels.cpp, compiled once for each instruction set: carries out an Epilogue.
namespace dxrun::lanes::HWY_NAMESPACE {

static_assert(kLanes <= std::numeric_limits<LaneBits>::digits);

HWY_INLINE Vector apply_relu(Vector value, LaneBits& off) {
  const auto mask = hn::Le(value, broadcast(0));
  off = static_cast<LaneBits>(hn::BitsFromMask(Tag{}, mask));
  return hn::IfThenZeroElse(mask, value);
}

HWY_INLINE Vector zero_where(const LaneBits* off, Vector value) {
  const auto mask = hn::LoadMaskBits(Tag{}, reinterpret_cast<const std::uint8_t*>(off));
  return hn::IfThenZeroElse(mask, value);
}

HWY_INLINE Vector mean_of(Vector total, std::size_t count, Vector low, Vector high) {
  const auto mean = hn::Div(total, broadcast(static_cast<float>(count)));
  return hn::IfThenElse(hn::IsFinite(mean), hn::Clamp(mean, low, high), mean);
}

HWY_INLINE Vector bias_of(const Epilogue& epilogue, std::ptrdiff_t channel) {
  return broadcast(epilogue.bias != nullptr ? epilogue.bias[channel] : 0);
}

// Pairwise, so that no step waits for the one before it.
template <int kCount, class Combine>
HWY_INLINE Vector reduce(const Vector* values, Combine combine) {
  if constexpr (kCount == 1) {
    return *values;
  } else {
    return combine(reduce<kCount / 2>(values, combine),
                   reduce<kCount / 2>(values + (kCount / 2), combine));
  }
}

struct Sum {
  HWY_INLINE Vector operator()(Vector a, Vector b) const { return hn::Add(a, b); }
};
struct Lower {
  HWY_INLINE Vector operator()(Vector a, Vector b) const { return hn::Min(a, b); }
};
struct Higher {
  HWY_INLINE Vector operator()(Vector a, Vector b) const { return hn::Max(a, b); }
};

template <int kCount>
HWY_INLINE void add_to_summary(const Vector (&values)[kCount], float* summaries,
                               std::ptrdiff_t channel) {
  if (summaries == nullptr) return;
  float* summary = summaries + (channel * kSummaryVectors * kLanes);
  store(hn::Add(load(summary, 0), reduce<kCount>(values, Sum{})), summary, 0);
  store(hn::Min(load(summary, 1), reduce<kCount>(values, Lower{})), summary, 1);
  store(hn::Max(load(summary, 2), reduce<kCount>(values, Higher{})), summary, 2);
}

// For a square of results that hold their bias. It starts at element `first` of the tensor, whose
// rows are `width` long.
template <int kSide>
HWY_INLINE void finish(const Epilogue& epilogue, std::ptrdiff_t channel,
                       Vector (&values)[kSide * kSide], std::ptrdiff_t first,
                       std::ptrdiff_t width) {
  constexpr int kCount = kSide * kSide;
  const auto at = [=](int i) { return first + (i / kSide * width) + (i % kSide); };
  if (float* to = epilogue.convolved; HWY_UNLIKELY(to != nullptr)) {
    DXRUN_UNROLL for (int i = 0; i < kCount; ++i) store(values[i], to, at(i));
  }
  add_to_summary(values, epilogue.convolved_summaries, channel);
  if (const float* addend = epilogue.addend) {
    DXRUN_UNROLL for (int i = 0; i < kCount; ++i) values[i] =
        hn::Add(values[i], load(addend, at(i)));
  }
  if (float* to = epilogue.summed; HWY_UNLIKELY(to != nullptr)) {
    DXRUN_UNROLL for (int i = 0; i < kCount; ++i) store(values[i], to, at(i));
  }
  if (LaneBits* bits = epilogue.relu) {
    DXRUN_UNROLL for (int i = 0; i < kCount; ++i) values[i] = apply_relu(values[i], bits[at(i)]);
  } else if (const LaneBits* off = epilogue.relu_backward) {
    DXRUN_UNROLL for (int i = 0; i < kCount; ++i) values[i] = zero_where(off + at(i), values[i]);
  }
  float* out = epilogue.out;
  DXRUN_UNROLL for (int i = 0; i < kCount; ++i) store(values[i], out, at(i));
  add_to_summary(values, epilogue.summaries, channel);
}

inline void start_summaries(Shape shape, float* summaries) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (int channel = 0; summaries != nullptr && channel < shape.channels; ++channel) {
    for (const float start : {0.0F, kInfinity, -kInfinity})
      summaries = std::fill_n(summaries, kLanes, start);
  }
}

inline void finish_summaries(Shape shape, float* summaries) {
  for (int channel = 0; summaries != nullptr && channel < shape.channels; ++channel) {
    float* summary = summaries + (kLanes * channel * kSummaryVectors);
    store(mean_of(load(summary, 0), shape.area(), load(summary, 1), load(summary, 2)), summary, 0);
  }
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
