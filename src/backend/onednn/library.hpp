#pragma once

#include <functional>
#include <string>

#include "backend/onednn/pool.hpp"
#include "model/node.hpp"

// All that is asked of oneDNN: convolutions and matrix products.
namespace dxrun::onednn {

// As far as ONEDNN_MAX_CPU_ISA lets it be used.
struct Processor {
  bool has_avx512 = false;
  bool has_bf16 = false;
  bool has_amx = false;
};
const Processor& processor();
std::string instruction_set();
std::string identity();

// OpenMP's setting is shared with LibTorch and with plug-ins, so each pass makes it again.
void use_one_thread();

struct Matrix {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = columns;  // one of the two strides is 1
  std::int64_t column_stride = 1;

  Matrix transposed() const { return {columns, rows, column_stride, row_stride}; }
};

// A linear map with its weights packed once. With `bf16`, its input and weights are in that
// format. Sums and results are always in single precision.
using LinearMap = std::function<void(const void* x, float* y)>;

// y = x * weights + bias, where x and y are row-major. The bias may be null, and is not copied.
LinearMap pack_product(Pool& pool, std::int64_t rows, const float* weights, Matrix layout,
                       const float* bias, bool bf16);
// Images are [row][column][channel], and `input` is [1, channels, rows, columns].
LinearMap pack_convolution(Pool& pool, const Node& conv, const Dims& input);
// From the gradient by the output to that by the input.
LinearMap pack_convolution_backward(Pool& pool, const Node& conv, const Dims& input, bool bf16);

// c = a * b, all in single precision. With `may_round`, oneDNN may round the factors to bf16.
using Product = std::function<void(const float* a, const float* b, float* c)>;
Product make_product(Pool& pool, Matrix a, Matrix b, Matrix c, bool may_round);

}  // namespace dxrun::onednn
