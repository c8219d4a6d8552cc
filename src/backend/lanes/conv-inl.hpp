// Part of kernels.cpp, compiled once for each instruction set: direct convolution.
// Whatever block an output falls in, it is its bias plus its products in the order channel, row,
// column. Products with padding are left out. So equal patches give equal outputs, and the exact
// ties that decide where a max-pool sends its gradient stay ties.
#if defined(DXRUN_LANES_CONV) == defined(HWY_TARGET_TOGGLE)
#ifdef DXRUN_LANES_CONV
#undef DXRUN_LANES_CONV
#else
#define DXRUN_LANES_CONV
#endif

HWY_BEFORE_NAMESPACE();
namespace dxrun::lanes::HWY_NAMESPACE {

// One row of outputs in a block of channels.
struct ConvRow {
  const Geometry& geometry;
  const float* weights;
  const float* bias;
  const float* in;
  float* out;
  int top;  // the input row under the window's first, negative in the padding
};

// Keeps kChannels by kColumns sums in registers, from column x on. `add_row` adds the products of
// one row of the window.
template <int kChannels, int kColumns, class AddRow>
HWY_INLINE void conv_block(const ConvRow& row, int x, AddRow add_row) {
  const auto& [in, out, window] = row.geometry;
  Vector sums[kChannels][kColumns];
  DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
    DXRUN_UNROLL for (int i = 0; i < kColumns; ++i) sums[c][i] = broadcast(row.bias[c]);
  }
  const auto rows = overlap(row.top, window.rows.size, in.height);
  const std::ptrdiff_t taps = static_cast<std::ptrdiff_t>(window.columns.size) * kChannels;
  for (std::ptrdiff_t channel = 0; channel < in.channels; ++channel) {
    const float* line =
        row.in + (((channel * in.height) + row.top + rows.begin) * in.width * kLanes);
    const float* weights = row.weights + (((channel * window.rows.size) + rows.begin) * taps);
    for (int y = rows.begin; y < rows.end; ++y, line += in.width * kLanes, weights += taps) {
      add_row(sums, weights, line);
    }
  }
  DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
    DXRUN_UNROLL for (int i = 0; i < kColumns; ++i)
        store(sums[c][i], row.out, (c * out.area()) + x + i);
  }
}

// Stride 1 and a known width, with kLeft and kRight columns of padding under the block.
template <int kChannels, int kColumns, int kWidth, int kLeft, int kRight>
struct UnrolledRow {
  int left;

  HWY_INLINE void operator()(Vector (&sums)[kChannels][kColumns], const float* weights,
                             const float* line) const {
    const float* first = line + ((left + kLeft) * kLanes);
    DXRUN_UNROLL for (int k = 0; k < kWidth; ++k) {
      DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
        const auto weight = broadcast(weights[(k * kChannels) + c]);
        DXRUN_UNROLL for (int i = 0; i < kColumns; ++i) {
          if (i + k >= kLeft && i + k < kColumns + kWidth - 1 - kRight) {
            sums[c][i] = fused(weight, load(first, i + k - kLeft), sums[c][i]);
          }
        }
      }
    }
  }
};

// Any stride and width, where all columns of the block overlap the input alike.
template <int kChannels, int kColumns>
struct LoopedRow {
  int left;
  int stride;
  Overlap columns;

  HWY_INLINE void operator()(Vector (&sums)[kChannels][kColumns], const float* weights,
                             const float* line) const {
    for (int k = columns.begin; k < columns.end; ++k) {
      DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
        const auto weight = broadcast(weights[(k * kChannels) + c]);
        DXRUN_UNROLL for (int i = 0; i < kColumns; ++i) {
          sums[c][i] = fused(weight, load(line, left + k + (i * stride)), sums[c][i]);
        }
      }
    }
  }
};

template <int kChannels, int kColumns, int kWidth, int kLeft, int kRight>
HWY_NOINLINE void unrolled_block(const ConvRow& row, int x, int left) {
  conv_block<kChannels, kColumns>(row, x,
                                  UnrolledRow<kChannels, kColumns, kWidth, kLeft, kRight>{left});
}

// Each of these computes the block at column x if it can, and says whether it did.
template <int kChannels, int kColumns, int kWidth>
bool try_unrolled(const ConvRow& row, int x) {
  constexpr int kHalf = kWidth / 2;
  const auto& [in, out, window] = row.geometry;
  if (window.columns.size != kWidth || window.columns.stride != 1 || x + kColumns > out.width) {
    return false;
  }
  const int left = x - window.columns.pad_before;
  const int before = std::max(0, -left);
  const int after = std::max(0, left + kColumns + kWidth - 1 - in.width);
  if (before == 0 && after == 0) {
    unrolled_block<kChannels, kColumns, kWidth, 0, 0>(row, x, left);
  } else if (before == kHalf && after == 0) {
    unrolled_block<kChannels, kColumns, kWidth, kHalf, 0>(row, x, left);
  } else if (before == 0 && after == kHalf) {
    unrolled_block<kChannels, kColumns, kWidth, 0, kHalf>(row, x, left);
  } else if (before == kHalf && after == kHalf) {
    unrolled_block<kChannels, kColumns, kWidth, kHalf, kHalf>(row, x, left);
  } else {
    return false;
  }
  return true;
}

template <int kChannels, int kColumns>
bool try_looped(const ConvRow& row, int x) {
  const auto& [in, out, window] = row.geometry;
  const auto& axis = window.columns;
  const int left = (x * axis.stride) - axis.pad_before;
  const bool inside = left >= 0 && left + ((kColumns - 1) * axis.stride) + axis.size <= in.width;
  if (kColumns > 1 && (!inside || x + kColumns > out.width)) return false;
  conv_block<kChannels, kColumns>(
      row, x,
      LoopedRow<kChannels, kColumns>{left, axis.stride, overlap(left, axis.size, in.width)});
  return true;
}

template <int kChannels>
void conv_row(const ConvRow& row) {
  // 14 sums hide the latency of two multiply-add units and still fit AVX2's 16 registers.
  constexpr int kWide = 14 / kChannels;
  constexpr int kNarrow = 4;
  for (int x = 0; x < row.geometry.out.width;) {
    if (try_unrolled<kChannels, kWide, 5>(row, x) || try_unrolled<kChannels, kWide, 3>(row, x)) {
      x += kWide;
    } else if (try_looped<kChannels, kNarrow>(row, x)) {
      x += kNarrow;
    } else {
      try_looped<kChannels, 1>(row, x++);
    }
  }
}

inline void conv(const Geometry& geometry, const float* weights, const float* bias, const float* in,
                 float* out) {
  const auto& [from, to, window] = geometry;
  const auto filter =
      static_cast<std::ptrdiff_t>(from.channels) * window.rows.size * window.columns.size;
  // Rows are outermost, so that all filters meet an input row while it is in the nearest cache.
  for (std::ptrdiff_t y = 0; y < to.height; ++y) {
    const int top = (static_cast<int>(y) * window.rows.stride) - window.rows.pad_before;
    for (std::ptrdiff_t channel = 0; channel < to.channels; channel += kConvBlock) {
      const ConvRow row{geometry,
                        weights + (channel * filter),
                        bias + channel,
                        in,
                        out + (((channel * to.height) + y) * to.width * kLanes),
                        top};
      if (channel + kConvBlock <= to.channels) {
        conv_row<kConvBlock>(row);
      } else {
        conv_row<1>(row);
      }
    }
  }
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
