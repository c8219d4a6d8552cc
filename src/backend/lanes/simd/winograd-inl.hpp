// Part of kernels.cpp, compiled once for each instruction set: convolutions by Winograd's method.
namespace dxrun::lanes::HWY_NAMESPACE {

// The workspace is [channel][tile][slot], so the transforms run through it in order. The products
// of a point go into the slot of the point before it, which has just been read and is still in
// cache.
inline constexpr std::ptrdiff_t kSlots = kPatchArea + 1;

// The 6x6 inputs of a tile. A column in the padding is read elsewhere, and masked.
struct Patch {
  Source rows[kPatchSide];
  std::ptrdiff_t columns[kPatchSide];
  hn::Mask<Tag> inside[kPatchSide];

  HWY_INLINE Patch(const float* tensor, Shape shape, Place corner) {
    const int first = std::clamp(corner.x, 0, shape.width - 1);
    DXRUN_UNROLL for (int i = 0; i < kPatchSide; ++i) {
      rows[i] = source_at(tensor, shape, corner.y + i, first);
      const bool is_inside = corner.x + i >= 0 && corner.x + i < shape.width;
      columns[i] = is_inside ? (corner.x + i - first) * kLanes : 0;
      inside[i] = hn::SetMask(Tag{}, is_inside);
    }
  }
};

HWY_NOINLINE inline void read_patches(const TiledLayer& layer, Place tile, const float* in,
                                      float* points) {
  const auto corner = layer.phases.front().taps.front();
  const Patch patch{in, layer.in, {tile.y + corner.y, tile.x + corner.x}};
  for (std::ptrdiff_t channel = 0, end = layer.in.channels; channel < end; ++channel) {
    Vector rows[kPatchSide][kPatchSide];
    DXRUN_UNROLL for (int y = 0; y < kPatchSide; ++y) {
      const float* line = patch.rows[y].in_channel(channel);
      Vector row[kPatchSide];
      DXRUN_UNROLL for (int x = 0; x < kPatchSide; ++x) {
        row[x] = hn::IfThenElseZero(patch.inside[x], load(line + patch.columns[x], 0));
      }
      transform_input(row, rows[y]);
    }
    DXRUN_UNROLL for (int x = 0; x < kPatchSide; ++x) {
      Vector column[kPatchSide];
      transform_input({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]},
                      column);
      DXRUN_UNROLL for (int y = 0; y < kPatchSide; ++y)
          store(column[y], points, (y * kPatchSide) + x);
    }
    points += kSlots * kTiles * kLanes;
  }
}

HWY_INLINE void transform_tile(const float* points, Vector bias, Vector (&tile)[kTileArea]) {
  Vector columns[kPatchSide][kTileSide];
  DXRUN_UNROLL for (int x = 0; x < kPatchSide; ++x) {
    Vector column[kPatchSide];
    DXRUN_UNROLL for (int y = 0; y < kPatchSide; ++y) column[y] =
        load(points, (y * kPatchSide) + x);
    transform_output(column, columns[x]);
  }
  DXRUN_UNROLL for (int y = 0; y < kTileSide; ++y) {
    Vector row[kTileSide];
    transform_output(
        {columns[0][y], columns[1][y], columns[2][y], columns[3][y], columns[4][y], columns[5][y]},
        row);
    DXRUN_UNROLL for (int x = 0; x < kTileSide; ++x) tile[(y * kTileSide) + x] =
        hn::Add(row[x], bias);
  }
}

HWY_NOINLINE inline void write_tile(Shape out, Place tile, const float* points,
                                    const Epilogue& epilogue) {
  const std::ptrdiff_t width = out.width;
  for (std::ptrdiff_t channel = 0; channel < out.channels; ++channel) {
    Vector values[kTileArea];
    transform_tile(points + (channel * kTiles * kSlots * kLanes), bias_of(epilogue, channel),
                   values);
    finish<kTileSide>(epilogue, channel, values,
                      (((channel * out.height) + tile.y) * width) + tile.x, width);
  }
}

HWY_NOINLINE inline void write_part_of_tile(Shape out, Place tile, const float* points,
                                            const Epilogue& epilogue) {
  for (std::ptrdiff_t channel = 0; channel < out.channels; ++channel) {
    Vector values[kTileArea];
    transform_tile(points + (channel * kTiles * kSlots * kLanes), bias_of(epilogue, channel),
                   values);
    for (int y = 0; y < std::min(kTileSide, out.height - tile.y); ++y) {
      for (int x = 0; x < std::min(kTileSide, out.width - tile.x); ++x) {
        Vector one[] = {values[(y * kTileSide) + x]};
        finish<1>(epilogue, channel, one,
                  (((channel * out.height) + tile.y + y) * out.width) + tile.x + x, 0);
      }
    }
  }
}

HWY_NOINLINE inline void multiply_points(const TiledLayer& layer, float* workspace) {
  const auto& weights = layer.phases.front().weights;
  for (std::ptrdiff_t i = 0; i < kPatchArea; ++i) {
    multiply<kSlots>(layer.in.channels, layer.out.channels,
                     weights.data() + (i * (weights.size() / kPatchArea)),
                     workspace + ((i + 1) * kLanes), workspace + (i * kLanes));
  }
}

inline void winograd(const TiledLayer& layer, const float* in, const Epilogue& epilogue,
                     float* workspace) {
  const auto out = layer.out;
  const Place grid{(out.height + kTileSide - 1) / kTileSide,
                   (out.width + kTileSide - 1) / kTileSide};
  for (int first = 0; first < grid.y * grid.x; first += kTiles) {
    const Group group{grid, first, kTileSide};
    for (std::ptrdiff_t t = 0; t < kTiles; ++t)
      read_patches(layer, group.place_or_last(t), in, workspace + (((t * kSlots) + 1) * kLanes));
    multiply_points(layer, workspace);
    for (const float* points = workspace; const auto tile : group.places()) {
      const bool whole = tile.y + kTileSide <= out.height && tile.x + kTileSide <= out.width;
      (whole ? write_tile : write_part_of_tile)(out, tile, points, epilogue);
      points += kSlots * kLanes;
    }
  }
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
