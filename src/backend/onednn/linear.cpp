// Convolutions, dense layers and matrix products, and which method each of them gets.
#include <algorithm>

#include "backend/onednn/library.hpp"
#include "backend/onednn/steps.hpp"
#include "backend/onednn/windows.hpp"
#include "backend/onednn/winograd.hpp"

namespace dxrun::onednn {
namespace {

// The weights of the backward pass are packed only once a gradient is asked for.
class LinearStep final : public Step {
 public:
  LinearStep(ArrayId x, ArrayId y, LinearMap map, bool bf16, std::function<LinearMap()> transpose)
      : map_{std::move(map)}, pack_transpose_{std::move(transpose)} {
    inputs = {x};
    outputs = {y};
    wants_bf16 = bf16;
  }

  void forward(Arrays& arrays) override { map_(arrays.values(inputs[0]), arrays.make(outputs[0])); }

  void backward(Arrays& arrays) override {
    if (!transpose_) transpose_ = pack_transpose_();
    const auto dy = arrays.take_gradient(outputs[0], wants_bf16);
    transpose_(dy.get(), arrays.new_gradient(inputs[0]));
  }

 private:
  LinearMap map_;
  std::function<LinearMap()> pack_transpose_;
  LinearMap transpose_;
};

// One vector uses each weight once, so packing would gain nothing over the graph's own weights.
std::unique_ptr<Step> dense_on_vector(const Node& node, ArrayId x, ArrayId y) {
  const Index rows = std::ssize(node.bias);
  const Index columns = std::ssize(node.weights) / rows;
  const auto map = [=, &node](const void* in, float* out) {
    kernels().multiply_vector(rows, columns, node.weights.data(), node.bias.data(),
                              static_cast<const float*>(in), out);
  };
  const auto transpose = [=, &node](const void* dy, float* dx) {
    kernels().weigh_rows(rows, columns, node.weights.data(), static_cast<const float*>(dy), dx);
  };
  return std::make_unique<LinearStep>(x, y, map, false, [=] { return transpose; });
}

// A layer that many graphs share, each with its own few rows. oneDNN would pack the weights for one
// number of rows, and does not fetch them ahead. A row has the same bits among any others.
LinearMap pack_shared_dense(Pool& pool, const Node& owner, Index rows, bool backward) {
  constexpr Index kRowsInCache = 96;
  const Matrix stored{std::ssize(owner.bias), std::ssize(owner.weights) / std::ssize(owner.bias)};
  const auto matrix = backward ? stored : stored.transposed();
  const Index panel = kernels().panel;
  const Index panels = (matrix.columns + panel - 1) / panel;
  const Index width = panels * panel;
  const float* packed = pool.shared_weights(&owner, backward, matrix.rows * width, [&](float* to) {
    for (Index first = 0; first < width; first += panel) {
      for (Index row = 0; row < matrix.rows; ++row) {
        for (Index column = first; column < first + panel; ++column) {
          const auto place = (row * matrix.row_stride) + (column * matrix.column_stride);
          *to++ = column < matrix.columns ? owner.weights[place] : 0;
        }
      }
    }
  });
  return [=, &pool, &owner](const void* in, float* y) {
    const auto* x = static_cast<const float*>(in);
    const auto padded = width > matrix.columns ? pool.take(rows * width) : Buffer{};
    float* sums = padded ? padded.get() : y;
    const Index blocks = (rows + kRowsInCache - 1) / kRowsInCache;
    for (Index block = 0, first = 0; block < blocks; ++block) {
      const Index count = (rows + block) / blocks;
      kernels().multiply(count, matrix.rows, panels, x + (first * matrix.rows), packed,
                         sums + (first * width));
      first += count;
    }
    const Strided<float> out{y, matrix.columns};
    if (padded) kernels().move(rows, matrix.columns, {sums, width}, out, 1, false);
    if (!backward) kernels().move(rows, matrix.columns, {owner.bias.data(), 0}, out, 1, true);
  };
}

// Computes the gradient by each window as a matrix product, and adds those up.
LinearMap pack_col2im(Pool& pool, const Node& conv, const Dims& input, bool bf16) {
  const auto window = conv.window();
  const Index filters = conv.dims[1];
  const Index width = conv.dims[3];
  const Index line = window.columns.size * input[1];
  const Index depth = window.rows.size * line;
  const Dims dims{filters, input[1], window.rows.size, window.columns.size};
  std::vector<float> weights(conv.weights.size());
  Move{dims, {row_major(dims)}, {strides_in_order(dims, {0, 2, 3, 1})}}.copy(conv.weights.data(),
                                                                             weights.data());
  // As many rows of the output at once as divide its height and fit the cache.
  constexpr Index kCachedFloats = 1 << 16;
  Index band = std::clamp<Index>(kCachedFloats / (width * depth), 1, conv.dims[2]);
  while (conv.dims[2] % band != 0) --band;
  const auto product =
      pack_product(pool, band * width, weights.data(), {filters, depth}, nullptr, bf16);
  return [=, &pool, &conv](const void* dy, float* dx) {
    const auto windows = pool.take(band * width * depth);
    const Index row_bytes = width * filters * (bf16 ? 2 : 4);
    const auto move = kernels().move;
    Clearer clearer{dx, elements_of(input)};
    for (Index y = 0; y < conv.dims[2]; ++y) {
      if (y % band == 0) product(static_cast<const char*>(dy) + (y * row_bytes), windows.get());
      const Overlap rows{window.rows, input[2], y};
      const float* next = windows.get() + (y % band * width * depth) + (rows.skipped * line);
      for (Index x = 0; x < width; ++x, next += depth) {
        const Overlap columns{window.columns, input[3], x};
        const auto cells = cells_of(dx, input, rows, columns);
        clearer.reach(cells);
        move(cells.rows, cells.columns * input[1], {next + (columns.skipped * input[1]), line},
             {cells.first, cells.row_stride}, 1, true);
      }
    }
    clearer.finish();
  };
}

Matrix matrix_of(const View& view) {
  const auto rank = view.dims.size();
  const Matrix matrix{view.dims[rank - 2], view.dims[rank - 1], view.strides[rank - 2],
                      view.strides[rank - 1]};
  // The stride of an extent of 1 may be anything, and oneDNN reads the layout from the strides.
  return matrix.rows == 1 || matrix.columns == 1 ? Matrix{matrix.rows, matrix.columns} : matrix;
}

class MatrixProductStep final : public Step {
 public:
  MatrixProductStep(Arrays& arrays, const View& a, const View& b, const View& y) {
    inputs = {a.array, b.array};
    outputs = {y.array};
    const auto left = matrix_of(a);
    const auto right = matrix_of(b);
    const auto result = matrix_of(y);
    const bool bf16 = processor().has_amx;
    product_ = make_product(arrays.pool, left, right, result, false);
    const auto turned = [](Matrix matrix) {
      const bool is_vector = matrix.rows == 1 || matrix.columns == 1;
      return is_vector ? Matrix{matrix.columns, matrix.rows} : matrix.transposed();
    };
    if (arrays[a.array].has_gradient) {
      by_left_ = make_product(arrays.pool, result, turned(right), left, bf16);
      saved.push_back(b.array);
    }
    if (arrays[b.array].has_gradient) {
      by_right_ = make_product(arrays.pool, turned(left), result, right, bf16);
      saved.push_back(a.array);
    }
    const auto stack = std::span{y.dims}.first(y.dims.size() - 2);
    for (Index i = 0; i < elements_of(stack); ++i) {
      starts_.push_back({strided_offset(i, stack, a.repeating_strides()),
                         strided_offset(i, stack, b.repeating_strides()),
                         strided_offset(i, stack, y.strides)});
    }
  }

  void forward(Arrays& arrays) override {
    float* result = arrays.make(outputs[0]);
    for (const auto [a, b, y] : starts_)
      product_(arrays.values(inputs[0]) + a, arrays.values(inputs[1]) + b, result + y);
  }

  void backward(Arrays& arrays) override {
    const auto dy = arrays.take_gradient(outputs[0]);
    if (by_left_) {
      float* da = arrays.new_gradient(inputs[0]);
      for (const auto [a, b, y] : starts_)
        by_left_(dy.get() + y, arrays.values(inputs[1]) + b, da + a);
    }
    if (by_right_) {
      float* db = arrays.new_gradient(inputs[1]);
      for (const auto [a, b, y] : starts_)
        by_right_(arrays.values(inputs[0]) + a, dy.get() + y, db + b);
    }
  }

 private:
  Product product_;
  Product by_left_;
  Product by_right_;
  std::vector<std::array<Index, 3>> starts_;  // of the three matrices of each product
};

}  // namespace

std::unique_ptr<Step> convolution(Pool& pool, const Node& conv, const View& x, ArrayId y) {
  constexpr Index kFewChannels = 8;
  const auto& [window, groups] = conv.as<Convolution>();
  const auto input = x.dims;
  const bool winograd = takes_winograd(conv, input);
  // Only AMX makes a direct convolution faster than Winograd's.
  const bool winograd_back = winograd && !processor().has_amx;
  const bool depthwise = groups > 1 && groups == input[1];
  const bool bf16 = processor().has_bf16 && !winograd_back && !depthwise;
  // oneDNN's backward pass has the input's channels in the lanes, and an image's three leave most
  // of them idle. It is also slow where a stride passes places over.
  const bool col2im = groups == 1 && window.rows.dilation * window.columns.dilation == 1 &&
                      (input[1] < kFewChannels || window.rows.size < window.rows.stride);
  auto map =
      winograd ? pack_winograd(pool, conv, input, false) : pack_convolution(pool, conv, input);
  return std::make_unique<LinearStep>(x.array, y, std::move(map), bf16, [=, &pool, &conv] {
    if (winograd_back) return pack_winograd(pool, conv, input, true);
    return (col2im ? pack_col2im : pack_convolution_backward)(pool, conv, input, bf16);
  });
}

std::unique_ptr<Step> dense(Pool& pool, const Node& node, const View& x, ArrayId y) {
  const Index units = std::ssize(node.bias);
  const Matrix layout{units, std::ssize(node.weights) / units};
  const Index rows = elements_of(node.dims) / units;
  if (rows == 1) return dense_on_vector(node.weight_owner(), x.array, y);
  if (const auto* owner = node.shared) {
    return std::make_unique<LinearStep>(
        x.array, y, pack_shared_dense(pool, *owner, rows, false), false,
        [=, &pool] { return pack_shared_dense(pool, *owner, rows, true); });
  }
  const float* weights = node.weights.data();
  const bool bf16 = processor().has_bf16;
  return std::make_unique<LinearStep>(
      x.array, y, pack_product(pool, rows, weights, layout.transposed(), node.bias.data(), false),
      bf16, [=, &pool] { return pack_product(pool, rows, weights, layout, nullptr, bf16); });
}

std::unique_ptr<Step> matrix_product(Arrays& arrays, const View& a, const View& b, const View& y) {
  return std::make_unique<MatrixProductStep>(arrays, a, b, y);
}

}  // namespace dxrun::onednn
