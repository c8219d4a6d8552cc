// Part of kernels.cpp, compiled once for each instruction set: the matrix product. Each sum
// runs over its inputs in their order, so its bits do not depend on the size of the block.
namespace dxrun::lanes::HWY_NAMESPACE {

inline constexpr int kTiles = 2;
inline constexpr int kChannels = HWY_REGISTERS > 16 ? 8 : 4;

// Up to kTiles tiles of a grid, from the one numbered `first` on, row by row.
class Group {
 public:
  HWY_INLINE Group(Place grid, int first, int side)
      : count_{std::clamp((grid.y * grid.x) - first, 0, kTiles)} {
    for (int i = 0; i < count_; ++i)
      places_[i] = {(first + i) / grid.x * side, (first + i) % grid.x * side};
  }

  std::span<const Place> places() const { return std::span{places_}.first(count_); }
  // The product is always taken for kTiles.
  Place place_or_last(std::ptrdiff_t tile) const {
    return places_[std::min<std::ptrdiff_t>(tile, count_ - 1)];
  }

 private:
  int count_;
  std::array<Place, kTiles> places_;
};

// One place of a tensor in all its channels. Padding has a step of 0.
struct Source {
  const float* first;
  std::ptrdiff_t step;

  const float* in_channel(std::ptrdiff_t channel) const { return first + (channel * step); }
};

HWY_INLINE Source source_at(const float* tensor, Shape shape, int y, int x) {
  HWY_ALIGN static constexpr float kZeros[kPatchSide * kLanes] = {};
  if (y < 0 || y >= shape.height || x < 0 || x >= shape.width) return {kZeros, 0};
  return {tensor + (kLanes * ((y * shape.width) + x)), kLanes * shape.height * shape.width};
}

// A network's weights do not stay in the core's own caches from one pass to the next.
inline constexpr std::ptrdiff_t kWeightsAhead = 1024;

// `in` and `out` are [channel][tile], with kSpacing vectors from one to the next. It fills whole
// blocks of channels.
template <std::ptrdiff_t kSpacing>
HWY_INLINE void multiply(std::ptrdiff_t inputs, std::ptrdiff_t outputs, const float* weights,
                         const float* in, float* out) {
  for (std::ptrdiff_t first = 0; first < outputs; first += kChannels) {
    Vector sums[kChannels][kTiles];
    DXRUN_UNROLL for (auto& channel : sums) {
      DXRUN_UNROLL for (auto& sum : channel) sum = broadcast(0);
    }
    const float* from = in;
    for (auto left = inputs; left > 0; --left) {
      Vector values[kTiles];
      DXRUN_UNROLL for (int t = 0; t < kTiles; ++t) values[t] = load(from, t * kSpacing);
      hwy::Prefetch(weights + kWeightsAhead);
      DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
        const auto weight = broadcast(weights[c]);
        DXRUN_UNROLL for (int t = 0; t < kTiles; ++t) {
          sums[c][t] = fused(weight, values[t], sums[c][t]);
        }
      }
      from += kTiles * kSpacing * kLanes;
      weights += kChannels;
    }
    DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
      DXRUN_UNROLL for (int t = 0; t < kTiles; ++t) {
        store(sums[c][t], out, ((c * kTiles) + t) * kSpacing);
      }
    }
    out += kSpacing * kChannels * kTiles * kLanes;
  }
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
