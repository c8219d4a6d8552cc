// Part of kernels.cpp, compiled once for each instruction set: max-pooling.
namespace dxrun::lanes::HWY_NAMESPACE {

using namespace dxrun::HWY_NAMESPACE;

// Calls pool.begin(output), pool.visit(input, place in the window) in row-major order, and
// pool.end(output), for each window.
template <class Pool>
HWY_INLINE void for_each_window(const Geometry& geometry, Pool pool) {
  const auto [in, out, window] = geometry;
  const bool unrolled = geometry.halves();
  std::ptrdiff_t output = 0;
  for (std::ptrdiff_t channel = 0; channel < in.channels; ++channel) {
    for (int y = 0; y < out.height; ++y) {
      const int top = (y * window.rows.stride) - window.rows.pad_before;
      const auto line = ((channel * in.height) + top) * in.width;
      for (int x = 0; x < out.width; ++x, ++output) {
        const int left = (x * window.columns.stride) - window.columns.pad_before;
        pool.begin(output);
        if (unrolled) {
          DXRUN_UNROLL for (int place = 0; place < 4; ++place) {
            pool.visit(line + left + (place < 2 ? place : in.width + place - 2), place);
          }
        } else {
          const auto rows = overlap(top, window.rows.size, in.height);
          const auto columns = overlap(left, window.columns.size, in.width);
          for (int i = rows.begin; i < rows.end; ++i) {
            for (int j = columns.begin; j < columns.end; ++j) {
              pool.visit(line + left + j + (std::ptrdiff_t{i} * in.width),
                         (i * window.columns.size) + j);
            }
          }
        }
        pool.end(output);
      }
    }
  }
}

using ChoiceTag = hn::RebindToSigned<Tag>;

// A choice holds the numbers of the four bytes of float number `place`, ready for a shuffle. For
// -1, each byte has its top bit set, which picks zero.
HWY_INLINE Vector choice_of(int place) {
  const auto bytes = (static_cast<std::uint32_t>(place) * 0x04040404U) + 0x03020100U;
  return hn::BitCast(Tag{}, hn::Set(ChoiceTag{}, place < 0 ? -1 : static_cast<int>(bytes)));
}

struct PoolForward {
  Vector best;
  Vector where;
  const float* in;
  float* out;
  float* choice;
  float floor;  // starting from 0 is the ReLU

  HWY_INLINE void begin(std::ptrdiff_t /*output*/) {
    best = broadcast(floor);
    where = choice_of(-1);
  }
  HWY_INLINE void visit(std::ptrdiff_t input, int place) {
    const auto value = load(in, input);
    const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
    best = hn::IfThenElse(wins, value, best);
    where = hn::IfThenElse(wins, choice_of(place), where);
  }
  HWY_INLINE void end(std::ptrdiff_t output) const {
    store(best, out, output);
    store(where, choice, output);
  }
};

template <bool kAccumulate>
struct PoolBackward {
  Vector gradient;
  Vector where;
  const float* choice;
  const float* d_out;
  float* d_in;

  HWY_INLINE void begin(std::ptrdiff_t output) {
    gradient = load(d_out, output);
    where = load(choice, output);
  }
  HWY_INLINE void visit(std::ptrdiff_t input, int place) const {
    const auto chosen =
        hn::Eq(hn::BitCast(ChoiceTag{}, where), hn::BitCast(ChoiceTag{}, choice_of(place)));
    const auto share = hn::IfThenElseZero(hn::RebindMask(Tag{}, chosen), gradient);
    store(kAccumulate ? hn::Add(load(d_in, input), share) : share, d_in, input);
  }
  HWY_INLINE void end(std::ptrdiff_t /*output*/) const {}
};

inline void max_pool(const Geometry& geometry, bool rectify, const float* in, float* out,
                     float* choice) {
  const float floor = rectify ? 0 : -std::numeric_limits<float>::infinity();
  for_each_window(geometry, PoolForward{broadcast(0), broadcast(0), in, out, choice, floor});
}

// max_pool() with a ReLU, for one row of 2x2 windows. Most rows have no NaN to look after.
HWY_INLINE void halve_row(int width, const float* in, float* out, float* choice) {
  auto any_nan = hn::MaskFalse(Tag{});
  for (std::ptrdiff_t x = 0; x < width; ++x) {
    const Vector values[] = {load(in, 2 * x), load(in, (2 * x) + 1), load(in, 2 * (x + width)),
                             load(in, (2 * (x + width)) + 1)};
    any_nan = hn::Or(any_nan, hn::Or(hn::IsEitherNaN(values[0], values[1]),
                                     hn::IsEitherNaN(values[2], values[3])));
    auto best = broadcast(0);
    auto where = choice_of(-1);
    DXRUN_UNROLL for (int place = 0; place < 4; ++place) {
      where = hn::IfThenElse(hn::Gt(values[place], best), choice_of(place), where);
      best = hn::Max(values[place], best);
    }
    store(best, out, x);
    store(where, choice, x);
  }
  if (!hn::AllFalse(Tag{}, any_nan))
    max_pool({{1, 2, 2 * width}, {1, 1, width}, {{2, 2}, {2, 2}}}, true, in, out, choice);
}

inline void max_pool_backward(const Geometry& geometry, const float* choice, const float* d_out,
                              float* d_in) {
  if (geometry.halves()) {
    for_each_window(geometry, PoolBackward<false>{broadcast(0), broadcast(0), choice, d_out, d_in});
    return;
  }
  std::fill_n(d_in, geometry.in.size() * kLanes, 0.0F);
  for_each_window(geometry, PoolBackward<true>{broadcast(0), broadcast(0), choice, d_out, d_in});
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
