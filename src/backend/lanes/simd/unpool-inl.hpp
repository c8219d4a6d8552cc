// Part of kernels.cpp, compiled once for each instruction set: the backward pass through a 2x2
// max-pool and the convolution before it, as one step.
// Three in four of the gradients behind such a pool are zero, but not the same three in each lane.
// So each lane picks, with one shuffle, the weight that belongs to the place its pool chose. A cell
// of the pool then costs 6x6 multiply-adds instead of 4x5x5.
namespace dxrun::lanes::HWY_NAMESPACE {

struct UnpoolRow {
  const Geometry& conv;
  const float* tables;
  const float* choice;
  const float* d_pooled;
  float* d_in;
  int y;
};

template <bool kFirst, bool kLast>
HWY_NOINLINE void unpool_block(const UnpoolRow& row, int x) {
  constexpr int kCells = kUnpoolColumns / 2;
  const auto& [in, out, window] = row.conv;
  const std::ptrdiff_t height = out.height / 2;
  const std::ptrdiff_t width = out.width / 2;
  // Cell row c reaches this input row through row `reach - 2c` of the table.
  const int reach = row.y + window.rows.pad_before;
  const int first = std::max(0, (reach - window.rows.size + 1) / 2);
  const int end = std::min(static_cast<int>(height), (reach / 2) + 1);

  Vector sums[kUnpoolColumns];
  DXRUN_UNROLL for (auto& sum : sums) sum = broadcast(0);
  for (std::ptrdiff_t channel = 0; channel < out.channels; ++channel) {
    for (std::ptrdiff_t cells = first; cells < end; ++cells) {
      const float* tables =
          row.tables +
          (((channel * (window.rows.size + 1)) + reach - (2 * cells)) * kUnpoolReach * 4);
      const auto origin = (((channel * height) + cells) * width) + (x / 2);
      DXRUN_UNROLL for (int cell = kFirst ? 0 : -1; cell < kCells + (kLast ? 0 : 1); ++cell) {
        const auto gradient = load(row.d_pooled, origin + cell);
        const auto pick = hn::BitCast(ChoiceTag{}, load(row.choice, origin + cell));
        DXRUN_UNROLL for (std::ptrdiff_t s = 0; s < kUnpoolReach; ++s) {
          const auto column = (2 * cell) + static_cast<int>(s) - (kUnpoolWidth / 2);
          if (column < 0 || column >= kUnpoolColumns) continue;
          const auto four = hn::BitCast(ChoiceTag{}, hn::LoadDup128(Tag{}, tables + (4 * s)));
          sums[column] = fused(hn::BitCast(Tag{}, hn::TableLookupBytesOr0(four, pick)), gradient,
                               sums[column]);
        }
      }
    }
  }
  DXRUN_UNROLL for (int i = 0; i < kUnpoolColumns; ++i) store(sums[i], row.d_in, x + i);
}

inline void unpool_conv(const Geometry& conv, const float* tables, const float* choice,
                        const float* d_pooled, float* d_in) {
  const auto& [in, out, window] = conv;
  const auto filter =
      static_cast<std::ptrdiff_t>(out.channels) * (window.rows.size + 1) * kUnpoolReach * 4;
  for (int y = 0; y < in.height; ++y) {
    for (std::ptrdiff_t channel = 0; channel < in.channels; ++channel) {
      const UnpoolRow row{conv,
                          tables + (channel * filter),
                          choice,
                          d_pooled,
                          d_in + (((channel * in.height) + y) * in.width * kLanes),
                          y};
      const int last = in.width - kUnpoolColumns;
      if (last == 0) {
        unpool_block<true, true>(row, 0);
        continue;
      }
      unpool_block<true, false>(row, 0);
      for (int x = kUnpoolColumns; x < last; x += kUnpoolColumns)
        unpool_block<false, false>(row, x);
      unpool_block<false, true>(row, last);
    }
  }
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
