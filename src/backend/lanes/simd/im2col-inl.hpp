// Part of kernels.cpp, compiled once for each instruction set: any convolution as a matrix product,
// for which the windows of a few outputs at a time are copied side by side.
namespace dxrun::lanes::HWY_NAMESPACE {

// The group's places count the phase's outputs.
HWY_NOINLINE inline void copy_windows(const TiledLayer& layer, const Phase& phase,
                                      const Group& group, const float* in, float* windows) {
  for (const auto tap : phase.taps) {
    Source sources[kTiles];
    for (int t = 0; t < kTiles; ++t) {
      const auto [y, x] = group.place_or_last(t);
      sources[t] =
          source_at(in, layer.in, tap.y + (y * layer.in_stride.y), tap.x + (x * layer.in_stride.x));
    }
    for (std::ptrdiff_t channel = 0, end = layer.in.channels; channel < end; ++channel) {
      DXRUN_UNROLL for (int t = 0; t < kTiles; ++t)
          store(load(sources[t].in_channel(channel), 0), windows, t);
      windows += kTiles * kLanes;
    }
  }
}

HWY_NOINLINE inline void write_places(const TiledLayer& layer, const Phase& phase,
                                      std::span<const Place> places, const float* products,
                                      const Epilogue& epilogue) {
  const auto out = layer.out;
  for (const auto [y, x] : places) {
    const std::ptrdiff_t place = ((phase.first.y + (y * layer.out_stride.y)) * out.width) +
                                 phase.first.x + (x * layer.out_stride.x);
    for (std::ptrdiff_t channel = 0; channel < out.channels; ++channel) {
      Vector one[] = {hn::Add(load(products, channel * kTiles), bias_of(epilogue, channel))};
      finish<1>(epilogue, channel, one, (channel * out.height * out.width) + place, 0);
    }
    products += kLanes;
  }
}

HWY_NOINLINE inline void im2col(const TiledLayer& layer, const float* in, const Epilogue& epilogue,
                                float* workspace) {
  for (const auto& phase : layer.phases) {
    const auto depth = std::ssize(phase.taps) * layer.in.channels;
    float* products = workspace + (depth * kTiles * kLanes);
    const Place extent{((layer.out.height - phase.first.y - 1) / layer.out_stride.y) + 1,
                       ((layer.out.width - phase.first.x - 1) / layer.out_stride.x) + 1};
    for (int first = 0; first < extent.y * extent.x; first += kTiles) {
      const Group group{extent, first, 1};
      copy_windows(layer, phase, group, in, workspace);
      multiply<1>(depth, layer.out.channels, phase.weights.data(), workspace, products);
      write_places(layer, phase, group.places(), products, epilogue);
    }
  }
}

inline void tiled_conv(const TiledLayer& layer, const float* in, const Epilogue& epilogue,
                       float* workspace) {
  for (float* summaries : {epilogue.convolved_summaries, epilogue.summaries})
    start_summaries(layer.out, summaries);
  (layer.winograd ? winograd : im2col)(layer, in, epilogue, workspace);
  for (float* summaries : {epilogue.convolved_summaries, epilogue.summaries})
    finish_summaries(layer.out, summaries);
}

}  // namespace dxrun::lanes::HWY_NAMESPACE
