// Part of kernels.cpp, compiled once for each instruction set: gradients by the weights, for
// training. These are the only kernels that add across lanes.
namespace dxrun::lanes::HWY_NAMESPACE {

// kTaps neighbouring weights of kChannels filters. `in` is padded, and starts at the first tap.
template <int kChannels, int kTaps>
void conv_taps(const Geometry& geometry, const float* in, const float* d_out, float* d_weights) {
  const auto& [from, to, window] = geometry;
  const std::ptrdiff_t area = to.area();
  const std::ptrdiff_t stride = window.columns.stride;
  Vector sums[kChannels][kTaps];
  DXRUN_UNROLL for (auto& filter : sums) {
    DXRUN_UNROLL for (auto& sum : filter) sum = broadcast(0);
  }
  for (std::ptrdiff_t y = 0; y < to.height; ++y) {
    const float* line = in + (y * window.rows.stride * from.width * kLanes);
    for (int x = 0; x < to.width; ++x, line += stride * kLanes, d_out += kLanes) {
      DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
        const auto gradient = load(d_out, c * area);
        DXRUN_UNROLL for (int k = 0; k < kTaps; ++k) sums[c][k] =
            fused(gradient, load(line, k), sums[c][k]);
      }
    }
  }
  const auto filter =
      static_cast<std::ptrdiff_t>(from.channels) * window.rows.size * window.columns.size;
  DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
    DXRUN_UNROLL for (int k = 0; k < kTaps; ++k) d_weights[(c * filter) + k] +=
        hn::ReduceSum(Tag{}, sums[c][k]);
  }
}

template <int kChannels>
void conv_filters(const Geometry& geometry, const float* in, const float* d_out, float* d_weights) {
  constexpr int kRun = 5;
  const auto& [from, to, window] = geometry;
  for (std::ptrdiff_t channel = 0; channel < from.channels; ++channel) {
    for (int y = 0; y < window.rows.size; ++y, d_weights += window.columns.size) {
      const float* line = in + (((channel * from.height) + y) * from.width * kLanes);
      std::ptrdiff_t x = 0;
      for (; x + kRun <= window.columns.size; x += kRun) {
        conv_taps<kChannels, kRun>(geometry, line + (x * kLanes), d_out, d_weights + x);
      }
      for (; x < window.columns.size; ++x)
        conv_taps<kChannels, 1>(geometry, line + (x * kLanes), d_out, d_weights + x);
    }
  }
}

inline void learn_conv(const Geometry& geometry, const float* in, const float* d_out,
                       float* d_weights) {
  constexpr int kWide = kLanes >= 16 ? 4 : 2;  // only AVX-512 has registers for 20 sums
  const auto& [from, to, window] = geometry;
  const auto filter =
      static_cast<std::ptrdiff_t>(from.channels) * window.rows.size * window.columns.size;
  for (int left = to.channels; left > 0;) {
    const int count = left >= kWide ? kWide : std::min(left, 2);
    if (count == kWide) {
      conv_filters<kWide>(geometry, in, d_out, d_weights);
    } else {
      (count == 2 ? conv_filters<2> : conv_filters<1>)(geometry, in, d_out, d_weights);
    }
    left -= count;
    d_out += count * to.area() * kLanes;
    d_weights += count * filter;
  }
}

inline void learn_dense(int inputs, int outputs, const float* in, const float* d_out,
                        float* d_weights) {
  // A block of inputs is transposed, so that a vector holds neighbouring weights of one output.
  for (std::ptrdiff_t first = 0; first < inputs; first += kLanes) {
    const auto count = std::min(kLanes, inputs - first);
    HWY_ALIGN float block[kLanes][kLanes] = {};
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      for (std::ptrdiff_t lane = 0; lane < kLanes; ++lane)
        block[lane][i] = in[((first + i) * kLanes) + lane];
    }
    Vector by_lane[kLanes];
    DXRUN_UNROLL for (int lane = 0; lane < kLanes; ++lane) by_lane[lane] = load(block[lane], 0);
    for (std::ptrdiff_t out = 0; out < outputs; ++out) {
      float* weights = d_weights + (out * inputs) + first;
      auto even = hn::LoadN(Tag{}, weights, count);
      auto odd = broadcast(0);
      DXRUN_UNROLL for (int lane = 0; lane < kLanes; lane += 2) {
        even = fused(broadcast(d_out[(out * kLanes) + lane]), by_lane[lane], even);
        odd = fused(broadcast(d_out[(out * kLanes) + lane + 1]), by_lane[lane + 1], odd);
      }
      const auto sum = hn::Add(even, odd);
      if (count == kLanes) {
        hn::StoreU(sum, Tag{}, weights);
      } else {
        hn::StoreN(sum, Tag{}, weights, count);
      }
    }
  }
}

inline void learn_bias(Shape shape, const float* d_out, float* d_bias) {
  for (int channel = 0; channel < shape.channels; ++channel) {
    auto sum = broadcast(0);
    for (std::size_t i = 0; i < shape.area(); ++i, d_out += kLanes)
      sum = hn::Add(sum, load(d_out, 0));
    d_bias[channel] += hn::ReduceSum(Tag{}, sum);
  }
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
