// Part of kernels.cpp, compiled once for each instruction set: the three stages of Winograd's
// method, with channels in the lanes.
namespace dxrun::onednn::HWY_NAMESPACE {

inline void transform_patch(Index channels, const float* const* patch, Strided<float> points) {
  for (Index channel = 0; channel < channels; channel += kLanes) {
    Vector rows[kPatchSide][kPatchSide];
    DXRUN_UNROLL for (int y = 0; y < kPatchSide; ++y) {
      Vector row[kPatchSide];
      DXRUN_UNROLL for (int x = 0; x < kPatchSide; ++x) {
        row[x] = get(patch[(y * kPatchSide) + x] + channel);
      }
      transform_input(row, rows[y]);
    }
    DXRUN_UNROLL for (int x = 0; x < kPatchSide; ++x) {
      Vector column[kPatchSide];
      transform_input({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]},
                      column);
      DXRUN_UNROLL for (int y = 0; y < kPatchSide; ++y) {
        put(column[y], points.first + (((y * kPatchSide) + x) * points.row_stride) + channel);
      }
    }
  }
}

inline void transform_products(Index channels, Strided<const float> points, const float* bias,
                               float* const* tile) {
  for (Index channel = 0; channel < channels; channel += kLanes) {
    Vector columns[kPatchSide][kTileSide];
    DXRUN_UNROLL for (int x = 0; x < kPatchSide; ++x) {
      Vector column[kPatchSide];
      DXRUN_UNROLL for (int y = 0; y < kPatchSide; ++y) {
        column[y] = get(points.first + (((y * kPatchSide) + x) * points.row_stride) + channel);
      }
      transform_output(column, columns[x]);
    }
    const auto offset = get(bias + channel);
    DXRUN_UNROLL for (int y = 0; y < kTileSide; ++y) {
      Vector row[kTileSide];
      transform_output({columns[0][y], columns[1][y], columns[2][y], columns[3][y], columns[4][y],
                        columns[5][y]},
                       row);
      DXRUN_UNROLL for (int x = 0; x < kTileSide; ++x) {
        put(row[x] + offset, tile[(y * kTileSide) + x] + channel);
      }
    }
  }
}

// The sums of this many rows and vectors stay in registers.
inline constexpr Index kMostRows = 6;
inline constexpr Index kPanelVectors = HWY_REGISTERS / 8;
inline constexpr Index kPanel = kPanelVectors * kLanes;

// Meanwhile it prefetches `depth` pieces of `step` floats each, from `ahead` on.
template <Index kRows>
HWY_NOINLINE void multiply_rows(Index depth, const float* x, const float* panel, Strided<float> y,
                                const float* ahead, Index step) {
  Vector sums[kRows][kPanelVectors];
  DXRUN_UNROLL for (auto& row : sums) { DXRUN_UNROLL for (auto& sum : row) sum = broadcast(0); }
  for (Index k = 0; k < depth; ++k, panel += kPanel, ahead += step) {
    __builtin_prefetch(ahead, 0, 2);
    if constexpr (kPanelVectors > 2) __builtin_prefetch(ahead + (step / 2), 0, 2);
    Vector weights[kPanelVectors];
    DXRUN_UNROLL for (Index j = 0; j < kPanelVectors; ++j) weights[j] = load(panel, j);
    DXRUN_UNROLL for (Index i = 0; i < kRows; ++i) {
      const auto value = broadcast(x[(i * depth) + k]);
      DXRUN_UNROLL for (Index j = 0; j < kPanelVectors; ++j) {
        sums[i][j] = fused(value, weights[j], sums[i][j]);
      }
    }
  }
  DXRUN_UNROLL for (Index i = 0; i < kRows; ++i) {
    DXRUN_UNROLL for (Index j = 0; j < kPanelVectors; ++j) {
      store(sums[i][j], y.first + (i * y.row_stride), j);
    }
  }
}

// With few rows, reading the weights takes as long as the sums do. So the work on each panel is
// spread over the fetching of the next.
inline void multiply(Index rows, Index depth, Index panels, const float* x, const float* weights,
                     float* y) {
  constexpr std::array kByRows{multiply_rows<1>, multiply_rows<2>, multiply_rows<3>,
                               multiply_rows<4>, multiply_rows<5>, multiply_rows<kMostRows>};
  const Index groups = (rows + kMostRows - 1) / kMostRows;
  const Index step = (kPanel + groups - 1) / groups;
  const Index columns = panels * kPanel;
  for (Index column = 0; column < columns; column += kPanel, weights += depth * kPanel) {
    for (Index group = 0, row = 0; group < groups; ++group) {
      const Index count = (rows + group) / groups;
      kByRows[count - 1](depth, x + (row * depth), weights, {y + (row * columns) + column, columns},
                         weights + (depth * (kPanel + (group * step))), step);
      row += count;
    }
  }
}

}  // namespace dxrun::onednn::HWY_NAMESPACE
