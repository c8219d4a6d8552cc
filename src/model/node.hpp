#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/node_memory.hpp"
#include "input/input_space.hpp"
#include "model/functions.hpp"

namespace dxrun {

// A node and the tensor that it makes share an index. A tensor holds one input's values: batching
// is the back end's business, so inputs cannot influence each other.
using TensorId = int;

using Weights = PagedVector<float>;
using Dims = std::vector<std::int64_t>;
std::int64_t elements_of(std::span<const std::int64_t> dims);

// Where element `index` of a row-major array of `dims` lies in one that has these strides.
inline std::int64_t strided_offset(std::int64_t index, std::span<const std::int64_t> dims,
                                   std::span<const std::int64_t> strides) {
  std::int64_t offset = 0;
  for (auto axis = dims.size(); axis-- > 0; index /= dims[axis])
    offset += index % dims[axis] * strides[axis];
  return offset;
}

// Beside each is the type of its attributes, if it has any.
enum class Op : std::uint8_t {
  kAffine,       // Affine
  kAveragePool,  // AveragePool
  kBinary,       // Binary
  kConcat,       // Concat
  kConstant,     // Constant
  kConv,         // Convolution
  kDense,
  kDivide,     // Division
  kEmbedding,  // the rows of its weights that a text's tokens pick, end to end
  kExpand,
  kFlatten,
  kGather,  // Gather
  kInput,
  kLayerNorm,   // LayerNorm
  kLogSoftmax,  // Softmax
  kMatMul,
  kMaxPool,   // Window
  kOpaque,    // Opaque
  kPad,       // Pad
  kQuantize,  // Quantization
  kReduce,    // Reduction
  kRelu,
  kRequantize,  // Quantization; it goes back to the scale of its input
  kReshape,
  kSoftmax,    // Softmax
  kTranspose,  // Transpose
  kUnary,      // Unary
  kWhere       // the second operand where the first is not 0, and otherwise the third
};

// One axis of a convolution's or a pool's window.
struct Axis {
  int size = 1;
  int stride = 1;
  int pad_before = 0;
  int pad_after = 0;
  int dilation = 1;

  int output(int input) const;
};

struct Window {
  Axis rows;
  Axis columns;
};

// x / divisor + shift
struct Division {
  float divisor = 1;
  float shift = 0;
};

struct Convolution {
  Window window;
  int groups = 1;
};

struct AveragePool {
  Window window;
  std::vector<float> scales;  // of a window's sum, for each place in the output
};

struct Softmax {
  int axis = 1;
};

// (x - centres) * scales, which lie along `axis` or are one value for all.
struct Affine {
  int axis = 1;
  std::vector<float> centres;
  std::vector<float> scales;

  bool operator==(const Affine&) const = default;
};

// round(x / grid.scales) + grid.centres, clipped to [low, high]. So `grid` leads back to x.
struct Quantization {
  Affine grid;
  float low = 0;
  float high = 0;
};

// Its operands have the same rank, and an extent of 1 is repeated to fit.
struct Binary {
  Function function = Function::kAdd;
};

// Leaves these axes with an extent of 1.
struct Reduction {
  Function function = Function::kAdd;
  Dims axes;
};

struct Concat {
  int axis = 1;
};

struct Constant {
  std::vector<float> values;
};

struct Gather {
  int axis = 1;
  Dims indices;
};

// Over the axes from `first_axis` on.
struct LayerNorm {
  int first_axis = 1;
  float epsilon = 0;
};

struct Pad {
  Dims before;  // cells, by axis
  Dims after;
  float value = 0;
};

struct Transpose {
  Dims order;  // the operand's axis that each of the result's is
};

// A tensor of a model that only ONNX Runtime or the user's Python can run.
struct Opaque {
  std::string source;  // what computes it, for the graph's hash
  bool has_gradient = false;
};

struct Node {
  using Attributes = std::variant<std::monostate, Affine, AveragePool, Binary, Concat, Constant,
                                  Convolution, Division, Gather, LayerNorm, Pad, Quantization,
                                  Reduction, Softmax, Transpose, Unary, Window, Opaque>;

  Op op = Op::kInput;
  Attributes attributes;
  std::vector<TensorId> operands;
  std::string name;

  Dims dims;  // as it is computed, with a batch of one
  int channel_axis = 1;
  Shape shape;  // as it is read: `channel_axis` first, then the other axes in their order
  Precision precision = Precision::kFp32;  // what its result is rounded to

  Weights weights;  // [out][in][row][column]
  std::vector<float> bias;
  const Node* shared = nullptr;  // a dense layer of another graph, whose weights and bias it uses
  float initial_deviation = 0;   // of weights that training draws; 0 for Glorot's rule
  float dropout = 0;             // the share of its values that training zeroes

  // Its attributes, which must be of that type.
  template <class Kind>
  const Kind& as() const {
    return std::get<Kind>(attributes);
  }
  template <class Kind>
  Kind& as() {
    return std::get<Kind>(attributes);
  }

  const Node& weight_owner() const { return shared != nullptr ? *shared : *this; }
  // The first operand, or -1 where there is none.
  TensorId input() const { return operands.empty() ? -1 : operands.front(); }
  // That of a convolution or a pool. Any other node's, such as a dense layer's, is 1x1.
  Window window() const;
  // Whether it is a kUnary or a kBinary with this function.
  bool applies(Function function) const;
  // Whether it has a reduced precision and makes values that its operands do not hold.
  bool rounds() const;
  bool is_view() const { return op == Op::kFlatten || op == Op::kReshape; }
  bool is_weighted() const { return op == Op::kConv || op == Op::kDense; }
};

// For each node, those that have it as an operand, once for each use.
std::vector<std::vector<TensorId>> readers_of(std::span<const Node> nodes);

}  // namespace dxrun
