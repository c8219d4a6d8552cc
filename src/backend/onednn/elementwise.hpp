#pragma once

#include <optional>

#include "backend/onednn/arrays.hpp"
#include "backend/onednn/kernels.hpp"
#include "model/node.hpp"

namespace dxrun::onednn {

// Consecutive elementwise nodes, such as a residual sum and its ReLU or a GELU that is spelled out.
// All run on one block of values before the next, so what only they read never leaves the cache.
class ElementwiseStep final : public Step {
 public:
  explicit ElementwiseStep(Index size) : size_{size} {}

  // Whether an operation with a result of that size belongs with the others.
  bool continues(Index size, const std::vector<ArrayId>& operands) const;
  // `op` is kRelu, kUnary, kBinary or kWhere. An operand that is shorter than the result repeats.
  void append(Arrays& arrays, Op op, Unary function, const std::vector<ArrayId>& operands,
              ArrayId result);

  void forward(Arrays& arrays) override;
  void backward(Arrays& arrays) override;

 private:
  // An input or a result.
  struct Variable {
    ArrayId array;
    Index period;  // the array's size
    bool has_gradient;
    int maker = -1;         // the operation; -1 for an input
    bool is_saved = false;  // the backward pass reads its values, or computes them again
  };

  struct Operation {
    Op op;
    Unary function;
    std::vector<int> operands;  // variables
    int result;
    // A ReLU or a clip keeps one bit for each value, which is all that its gradient needs.
    std::optional<ArrayId> mask;
  };

  class Pass;

  void save(int variable);

  Index size_;
  std::vector<Variable> variables_;
  std::vector<Operation> operations_;
};

}  // namespace dxrun::onednn
