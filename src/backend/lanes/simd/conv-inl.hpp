// Part of kernels.cpp, compiled once for each instruction set: direct convolution.
// Whatever block an output falls in, it is its bias plus its products in the order channel, row,
// column. Products with padding are left out. So equal patches give equal outputs, and the exact
// ties that decide where a max-pool sends its gradient stay ties.
namespace dxrun::lanes::HWY_NAMESPACE {

// One row of outputs in a block of channels. `weights` and `in` start at the first row of the
// window that is not padding.
struct ConvRow {
  const Geometry& geometry;
  const float* weights;
  const float* bias;
  const float* in;
  float* out;
  int rows;  // of the window, that are not padding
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
  const std::ptrdiff_t taps = static_cast<std::ptrdiff_t>(window.columns.size) * kChannels;
  const std::ptrdiff_t pitch = in.width * kLanes;
  const float* line = row.in;
  const float* weights = row.weights;
  // One loop over channels and rows: with two, the compiler moves sums from register to register.
  for (int left = in.channels * row.rows, y = 0; left > 0; --left) {
    add_row(sums, weights, line);
    line += pitch;
    weights += taps;
    if (++y < row.rows) continue;
    y = 0;
    line += (in.height - row.rows) * pitch;
    weights += (window.rows.size - row.rows) * taps;
  }
  // Read first, since the compiler must assume that a store changes them.
  float* const to = row.out + (x * kLanes);
  const auto area = out.area();
  DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
    DXRUN_UNROLL for (int i = 0; i < kColumns; ++i) store(sums[c][i], to, (c * area) + i);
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
      reload_if_short_of_registers(first);
      DXRUN_UNROLL for (int i = 0; i < kColumns; ++i) {
        if (i + k < kLeft || i + k >= kColumns + kWidth - 1 - kRight) continue;
        const auto value = load(first, i + k - kLeft);
        DXRUN_UNROLL for (int c = 0; c < kChannels; ++c) {
          sums[c][i] = fused(broadcast(weights[(k * kChannels) + c]), value, sums[c][i]);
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

template <int kChannels, int kColumns, int kWidth, int kLeft = 0, int kRight = 0>
HWY_NOINLINE void unrolled_block(const ConvRow& row, int x) {
  const int left = x - row.geometry.window.columns.pad_before;
  conv_block<kChannels, kColumns>(row, x,
                                  UnrolledRow<kChannels, kColumns, kWidth, kLeft, kRight>{left});
}

// The columns from x up to `end`, whatever the window.
template <int kChannels>
HWY_NOINLINE void looped_blocks(const ConvRow& row, int x, int end) {
  constexpr int kColumns = 4;
  const auto& [in, out, window] = row.geometry;
  const auto& axis = window.columns;
  while (x < end) {
    const int left = (x * axis.stride) - axis.pad_before;
    const auto columns = overlap(left, axis.size, in.width);
    if (x + kColumns <= end && left >= 0 &&
        left + ((kColumns - 1) * axis.stride) + axis.size <= in.width) {
      conv_block<kChannels, kColumns>(row, x,
                                      LoopedRow<kChannels, kColumns>{left, axis.stride, columns});
      x += kColumns;
    } else {
      conv_block<kChannels, 1>(row, x++, LoopedRow<kChannels, 1>{left, axis.stride, columns});
    }
  }
}

// For a window that is centred, or has no padding. Two multiply-add units need 8 sums to stay busy.
// With 16 registers, 12 leave room for the weights and an input.
template <int kChannels, int kWidth>
HWY_INLINE void unrolled_row(const ConvRow& row) {
  constexpr bool kRoomy = HWY_REGISTERS > 16 || kChannels == 1;
  constexpr int kEdge = kRoomy ? 7 : 5;
  constexpr int kWide = (kRoomy ? 14 : 12) / kChannels;
  constexpr int kNarrow = 4;
  int x = 0;
  int end = row.geometry.out.width;
  if (row.geometry.window.columns.pad_before > 0) {
    if (end < 2 * kEdge) return looped_blocks<kChannels>(row, x, end);
    x += kEdge;
    end -= kEdge;
    unrolled_block<kChannels, kEdge, kWidth, kWidth / 2, 0>(row, 0);
    unrolled_block<kChannels, kEdge, kWidth, 0, kWidth / 2>(row, end);
  }
  for (; x + kWide <= end; x += kWide) unrolled_block<kChannels, kWide, kWidth>(row, x);
  for (; x + kNarrow <= end; x += kNarrow) unrolled_block<kChannels, kNarrow, kWidth>(row, x);
  if (x < end) looped_blocks<kChannels>(row, x, end);
}

template <int kChannels>
HWY_INLINE void conv_row(const ConvRow& row) {
  const auto& [in, out, window] = row.geometry;
  const auto& axis = window.columns;
  const bool usual = axis.stride == 1 &&
                     (axis.pad_before == 0 || axis.pad_before == axis.size / 2) &&
                     out.width == in.width + (2 * axis.pad_before) - axis.size + 1;
  if (usual && axis.size == 5) {
    unrolled_row<kChannels, 5>(row);
  } else if (usual && axis.size == 3) {
    unrolled_row<kChannels, 3>(row);
  } else {
    looped_blocks<kChannels>(row, 0, out.width);
  }
}

// Row y of the block of output channels that starts at `channel`.
HWY_INLINE void conv_channels(const Geometry& geometry, const float* weights, const float* bias,
                              const float* in, float* out, std::ptrdiff_t channel, int y) {
  const auto& [from, to, window] = geometry;
  const auto filter =
      static_cast<std::ptrdiff_t>(from.channels) * window.rows.size * window.columns.size;
  const int top = (y * window.rows.stride) - window.rows.pad_before;
  const auto rows = overlap(top, window.rows.size, from.height);
  const auto count = std::min<std::ptrdiff_t>(kConvBlock, to.channels - channel);
  const ConvRow row{geometry,
                    weights + (channel * filter) + (count * rows.begin * window.columns.size),
                    bias + channel,
                    in + (kLanes * (top + rows.begin) * from.width),
                    out + (((channel * to.height) + y) * to.width * kLanes),
                    rows.end - rows.begin};
  if (count == kConvBlock) {
    conv_row<kConvBlock>(row);
  } else {
    conv_row<1>(row);
  }
}

// Rows are outermost, so that all filters meet an input row while it is in the nearest cache.
inline void conv(const Geometry& geometry, const float* weights, const float* bias, const float* in,
                 float* out) {
  for (int y = 0; y < geometry.out.height; ++y) {
    for (int channel = 0; channel < geometry.out.channels; channel += kConvBlock)
      conv_channels(geometry, weights, bias, in, out, channel, y);
  }
}

inline void conv_and_halve(const Geometry& geometry, const float* weights, const float* bias,
                           const float* in, float* out, float* pooled, float* choice) {
  const auto [channels, height, width] = geometry.out;
  for (int y = 0; y < height; ++y) {
    for (int first = 0; first < channels; first += kConvBlock) {
      conv_channels(geometry, weights, bias, in, out, first, y);
      for (int c = first; y % 2 == 1 && c < std::min(first + kConvBlock, channels); ++c) {
        const auto line = kLanes * ((c * height) + y - 1) * width;
        halve_row(width / 2, out + line, pooled + (line / 4), choice + (line / 4));
      }
    }
  }
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
