#include "backend/onednn/winograd.hpp"

#include <algorithm>

#include "backend/onednn/kernels.hpp"
#include "backend/onednn/steps.hpp"

namespace dxrun::onednn {
namespace {

Index parts_of(Index whole, Index part) { return (whole + part - 1) / part; }

Index tiles_of(const Dims& image) {
  return parts_of(image[2], kTileSide) * parts_of(image[3], kTileSide);
}

class Winograd {
 public:
  Winograd(Pool& pool, const Node& conv, const Dims& input, bool backward)
      : pool_{&pool},
        from_{backward ? conv.dims : input},
        to_{backward ? input : conv.dims},
        top_{conv.window().rows.pad_before},
        left_{conv.window().columns.pad_before},
        bias_{backward ? std::vector<float>(to_[1]) : conv.bias} {
    if (backward) {
      top_ = 2 - top_;
      left_ = 2 - left_;
    }
    weights_ = pool.weights(kPatchArea * matrix_,
                            [&](float* to) { transform_weights(conv, backward, to); });
  }

  void operator()(const void* image, float* y) {
    const auto* x = static_cast<const float*>(image);
    const Index tiles = tiles_of(to_);
    const Index batch = parts_of(tiles, parts_of(tiles, most_tiles()));
    // A further cache line keeps the points of a tile in different sets of the cache.
    const Index stride = (batch * std::max(from_[1], columns_)) + 16;
    // The products of a point replace the point before it, which is still in cache.
    const auto workspace = pool_->take((kPatchArea + 1) * stride);
    float* products = workspace.get();
    float* points = products + stride;
    for (Index first = 0; first < tiles; first += batch) {
      const Index count = std::min(batch, tiles - first);
      for (Index i = 0; i < count; ++i) {
        const auto patch = places<kPatchSide>(x, from_, first + i, top_, left_, zeros_.data());
        kernels().transform_patch(from_[1], patch.data(), {points + (i * from_[1]), stride});
      }
      for (Index point = 0; point < kPatchArea; ++point) {
        kernels().multiply(count, from_[1], columns_ / kernels().panel, points + (point * stride),
                           weights_ + (point * matrix_), products + (point * stride));
      }
      for (Index i = 0; i < count; ++i) {
        const auto tile = places<kTileSide>(y, to_, first + i, 0, 0, discarded_.data());
        kernels().transform_products(to_[1], {products + (i * columns_), stride}, bias_.data(),
                                     tile.data());
      }
    }
  }

 private:
  // The points of a batch should fit a cache of 1 MB. But each batch reads all the weights, which
  // must not take longer than its sums do.
  Index most_tiles() const {
    constexpr Index kCachedFloats = 1 << 18;
    constexpr Index kFewestTiles = 30;
    return std::max(kFewestTiles, kCachedFloats / kPatchArea / std::max(from_[1], columns_) / 2);
  }

  // The backward pass is a convolution with the channels exchanged and the window turned round.
  void transform_weights(const Node& conv, bool backward, float* next) const {
    const Index panel = kernels().panel;
    std::vector<std::array<float, kPatchArea>> row(panel);
    for (Index first = 0; first < columns_; first += panel) {
      for (Index in = 0; in < from_[1]; ++in, next += panel) {
        for (Index out = first; out < first + panel; ++out) {
          std::array<float, 9> filter{};
          const Index place = backward ? (in * to_[1]) + out : (out * from_[1]) + in;
          if (out < to_[1]) std::copy_n(&conv.weights[place * 9], 9, filter.begin());
          if (backward) std::ranges::reverse(filter);
          row[out - first] = transform_filter(filter);
        }
        for (Index point = 0; point < kPatchArea; ++point) {
          for (Index i = 0; i < panel; ++i) next[(point * matrix_) + i] = row[i][point];
        }
      }
    }
  }

  // A square of places that starts above and to the left of a tile.
  template <Index kSide, class Value>
  std::array<Value*, kSide * kSide> places(Value* image, const Dims& dims, Index tile, Index above,
                                           Index left, std::type_identity_t<Value*> outside) const {
    const Index across = parts_of(to_[3], kTileSide);
    const Index first_row = (tile / across * kTileSide) - above;
    const Index first_column = (tile % across * kTileSide) - left;
    std::array<Value*, kSide * kSide> found{};
    auto next = found.begin();
    for (Index y = first_row; y < first_row + kSide; ++y) {
      for (Index x = first_column; x < first_column + kSide; ++x) {
        const bool inside = y >= 0 && y < dims[2] && x >= 0 && x < dims[3];
        *next++ = inside ? image + (((y * dims[3]) + x) * dims[1]) : outside;
      }
    }
    return found;
  }

  Pool* pool_;
  Dims from_;
  Dims to_;
  Index top_;  // the padding
  Index left_;
  std::vector<float> bias_;
  std::vector<float> zeros_ = std::vector<float>(from_[1]);
  std::vector<float> discarded_ = std::vector<float>(to_[1]);
  Index columns_ = parts_of(to_[1], kernels().panel) * kernels().panel;
  Index matrix_ = from_[1] * columns_;
  const float* weights_ = nullptr;  // a matrix for each point
};

}  // namespace

// The transformed weights are four times as many, and with few tiles reading them is the limit.
bool takes_winograd(const Node& conv, const Dims& input) {
  constexpr Index kFewestTiles = 12;
  const auto plain = [](Axis axis) { return axis.size == 3 && axis.stride * axis.dilation == 1; };
  const auto wide = [](Index channels) { return channels >= 32 && channels % 16 == 0; };
  const auto& [window, groups] = conv.as<Convolution>();
  return groups == 1 && plain(window.rows) && plain(window.columns) && wide(input[1]) &&
         wide(conv.dims[1]) && tiles_of(conv.dims) >= kFewestTiles;
}

LinearMap pack_winograd(Pool& pool, const Node& conv, const Dims& input, bool backward) {
  return Winograd{pool, conv, input, backward};
}

}  // namespace dxrun::onednn
