#include "backend/onednn/elementwise.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/ranges.hpp"

namespace dxrun::onednn {
namespace {

constexpr Index kBlock = 1024;  // values
constexpr std::size_t kMostOperations = 16;
alignas(64) constexpr std::array<float, kBlock> kZeros{};

}  // namespace

// One run over the blocks, in either direction.
class ElementwiseStep::Pass {
 public:
  Pass(const ElementwiseStep& step, Arrays& arrays)
      : step_{step}, arrays_{arrays}, values_(step.variables_.size()) {}

  void forward() {
    for (int id = 0; id < std::ssize(values_); ++id) {
      const auto& variable = step_.variables_[id];
      const bool wanted = variable.maker >= 0 && arrays_[variable.array].uses > 0;
      values_[id] = wanted ? output(id) : input_or_scratch(variable);
    }
    for (const auto& operation : step_.operations_) {
      if (operation.mask && arrays_[*operation.mask].uses > 0) arrays_.make(*operation.mask);
    }
    for (offset_ = 0; offset_ < step_.size_; offset_ += kBlock) {
      for (const auto& operation : step_.operations_) compute(operation);
    }
  }

  void backward() {
    const auto& variables = step_.variables_;
    gradients_.resize(variables.size());
    for (std::size_t id = 0; id < variables.size(); ++id) {
      if (variables[id].is_saved) values_[id] = input_or_scratch(variables[id]);
      gradients_[id].sum = arrays_.pool.take(kBlock);
      if (variables[id].maker < 0) continue;
      gradients_[id].given = std::exchange(arrays_[variables[id].array].gradient, {});
    }
    for (offset_ = 0; offset_ < step_.size_; offset_ += kBlock) {
      for (const auto& operation : step_.operations_) {
        if (variables[operation.result].is_saved) compute(operation);
      }
      for (auto& gradient : gradients_) gradient.block = nullptr;
      for (const auto& operation : step_.operations_ | std::views::reverse)
        differentiate(operation);
      if (offset_ == 0) open_gradients();
      for (const int id : reached_) write_gradient(gradients_[id]);
    }
    for (const int id : reached_) {
      if (gradients_[id].out.period > 0) fold_gradient(variables[id], gradients_[id].out);
    }
  }

 private:
  // An array as the blocks see it: block by block, or one short stretch over and over.
  struct Stream {
    Buffer buffer;
    Index period = 0;  // 0 where it does not repeat

    float* at(Index offset) const {
      return buffer.get() + (period == 0 ? offset : offset % period);
    }
  };

  struct Gradient {
    std::vector<Buffer> given;     // a result's summands from outside the step
    const float* block = nullptr;  // the sum so far, in this block
    Buffer sum;
    Stream out;  // an input's
    bool is_bf16 = false;
  };

  Index count() const { return std::min(kBlock, step_.size_ - offset_); }
  float* value(int variable) const { return values_[variable].at(offset_); }

  Stream input_or_scratch(const Variable& variable) const {
    if (variable.maker >= 0) return {arrays_.pool.take(kBlock), 1};
    const auto& whole = arrays_[variable.array].values;
    if (variable.period == step_.size_) return {whole};
    // A block may start anywhere in the period, so the copy is longer by a block.
    const Index length = variable.period + kBlock;
    const auto repeated = arrays_.pool.take(length);
    std::copy_n(whole.get(), variable.period, repeated.get());
    for (Index i = variable.period; i < length; i *= 2)
      std::copy_n(repeated.get(), std::min(i, length - i), repeated.get() + i);
    return {repeated, variable.period};
  }

  // The last result overwrites an input that has no further use.
  Stream output(int id) const {
    auto& array = arrays_[step_.variables_[id].array];
    const auto spent = std::ranges::find_if(step_.inputs, [&](ArrayId input) {
      return arrays_[input].uses == 1 && arrays_[input].size == array.size;
    });
    const bool in_place = id == step_.operations_.back().result && spent != step_.inputs.end();
    array.values = in_place ? arrays_[*spent].values : arrays_.pool.take(array.size);
    return {array.values};
  }

  std::uint8_t* bits(ArrayId mask) {
    const auto& whole = arrays_[mask].values;
    return whole ? reinterpret_cast<std::uint8_t*>(whole.get()) + (offset_ / 8) : unused_.data();
  }

  void compute(const Operation& operation) {
    const auto& [op, function, operands, result, mask] = operation;
    const float* x = value(operands[0]);
    if (mask) {
      kernels_.clip(function.low(), function.high(), count(), x, value(result), bits(*mask));
    } else if (op == Op::kUnary) {
      kernels_.unary(function, count(), x, value(result));
    } else if (op == Op::kBinary) {
      kernels_.binary(function.function, count(), x, value(operands[1]), value(result));
    } else {
      kernels_.select(count(), x, value(operands[1]), value(operands[2]), value(result));
    }
  }

  // The summand must stay as it is until the end of the block.
  void add(int variable, const float* summand) {
    if (!step_.variables_[variable].has_gradient) return;
    auto& gradient = gradients_[variable];
    if (gradient.block != nullptr) {
      kernels_.binary(Function::kAdd, count(), gradient.block, summand, gradient.sum.get());
      summand = gradient.sum.get();
    }
    gradient.block = summand;
  }

  // Adds the summand that `fill` writes.
  template <class Fill>
  void add_computed(int variable, Fill fill) {
    if (!step_.variables_[variable].has_gradient) return;
    const auto& gradient = gradients_[variable];
    float* summand = gradient.block == nullptr ? gradient.sum.get() : spare_.get();
    fill(summand);
    add(variable, summand);
  }

  void differentiate(const Operation& operation) {
    for (const auto& part : gradients_[operation.result].given)
      add(operation.result, part.get() + offset_);
    const float* dy = gradients_[operation.result].block;
    if (dy == nullptr) return;
    const auto& operands = operation.operands;
    if (const auto mask = operation.mask) {
      add_computed(operands[0],
                   [&](float* dx) { kernels_.clip_backward(count(), bits(*mask), dy, dx); });
    } else if (operation.op == Op::kUnary) {
      add_computed(operands[0], [&](float* dx) {
        kernels_.unary_backward(operation.function, count(), value(operands[0]), dy, dx);
      });
    } else if (operation.op == Op::kBinary) {
      differentiate_binary(operation, dy);
    } else {
      const float* condition = value(operands[0]);
      add_computed(operands[1],
                   [&](float* dx) { kernels_.select(count(), condition, dy, kZeros.data(), dx); });
      add_computed(operands[2],
                   [&](float* dx) { kernels_.select(count(), condition, kZeros.data(), dy, dx); });
    }
  }

  void differentiate_binary(const Operation& operation, const float* dy) {
    using enum Function;
    const auto function = operation.function.function;
    const int a = operation.operands[0];
    const int b = operation.operands[1];
    if (function == kAdd || function == kSubtract) {
      add(a, dy);
    } else {
      add_computed(a, [&](float* da) { kernels_.binary(function, count(), dy, value(b), da); });
    }
    if (function == kAdd) return add(b, dy);
    add_computed(b, [&](float* db) {
      if (function == kMultiply) return kernels_.binary(kMultiply, count(), dy, value(a), db);
      kernels_.binary(kSubtract, count(), kZeros.data(), dy, db);
      if (function == kSubtract) return;
      kernels_.binary(kMultiply, count(), db, value(operation.result), db);
      kernels_.binary(kDivide, count(), db, value(b), db);
    });
  }

  // The gradient that is written last replaces one of a result, whose block is then still in cache.
  void open_gradients() {
    Buffer spent;
    for (int id = 0; id < std::ssize(gradients_); ++id) {
      auto& gradient = gradients_[id];
      const auto& variable = step_.variables_[id];
      if (!gradient.given.empty()) spent = gradient.given.back();
      if (variable.maker >= 0 || gradient.block == nullptr) continue;
      const auto& array = arrays_[variable.array];
      gradient.is_bf16 =
          variable.period == step_.size_ && array.takes_bf16 && array.gradient.empty();
      reached_.insert(gradient.is_bf16 ? reached_.begin() : reached_.end(), id);
    }
    for (const int id : reached_) {
      auto& gradient = gradients_[id];
      auto& array = arrays_[step_.variables_[id].array];
      if (const auto period = step_.variables_[id].period; period < step_.size_) {
        gradient.out = {arrays_.pool.zeros(period + kBlock), period};
        continue;
      }
      const auto floats = gradient.is_bf16 ? (array.size + 1) / 2 : array.size;
      gradient.out = {id == reached_.back() ? spent : arrays_.pool.take(floats)};
      if (gradient.is_bf16) {
        array.bf16_gradient = gradient.out.buffer;
      } else {
        arrays_.add_gradient(step_.variables_[id].array, gradient.out.buffer);
      }
    }
  }

  void write_gradient(const Gradient& gradient) const {
    if (gradient.is_bf16) {
      kernels_.to_bf16(count(), gradient.block, gradient.out.at(offset_ / 2));
    } else {
      kernels_.move(1, count(), {gradient.block, 0}, {gradient.out.at(offset_), 0}, 1,
                    /*adds=*/gradient.out.period > 0);
    }
  }

  // Adds up the repetitions of a short input.
  void fold_gradient(const Variable& input, const Stream& repeated) const {
    float* sum = arrays_.gradient_to_add_to(input.array);
    for (Index i = 0; i < input.period + kBlock; ++i)
      sum[i % input.period] += repeated.buffer.get()[i];
  }

  const ElementwiseStep& step_;
  Arrays& arrays_;
  const Kernels& kernels_ = kernels();
  Index offset_ = 0;            // of the block
  std::vector<Stream> values_;  // by variable
  std::vector<Gradient> gradients_;
  std::vector<int> reached_;  // the inputs that get a gradient
  Buffer spare_ = arrays_.pool.take(kBlock);
  std::array<std::uint8_t, (kBlock / 8) + 8> unused_{};  // for a mask that nothing wants
};

bool ElementwiseStep::continues(Index size, const std::vector<ArrayId>& operands) const {
  return size == size_ && operations_.size() < kMostOperations &&
         std::ranges::find_first_of(operands, outputs) != operands.end();
}

void ElementwiseStep::append(Arrays& arrays, Op op, Unary function,
                             const std::vector<ArrayId>& operands, ArrayId result) {
  const auto variable_of = [&](ArrayId id, int maker) {
    const auto found = std::ranges::find(variables_, id, &Variable::array) - variables_.begin();
    if (found == std::ssize(variables_)) {
      variables_.push_back(
          {id, static_cast<Index>(arrays[id].size), arrays[id].has_gradient, maker});
      (maker < 0 ? inputs : outputs).push_back(id);
    }
    return static_cast<int>(found);
  };
  if (op == Op::kRelu) function = {Function::kClip, 0, NAN};
  const auto from = to_vector(operands, [&](ArrayId id) { return variable_of(id, -1); });
  const int to = variable_of(result, static_cast<int>(operations_.size()));
  auto& operation = operations_.emplace_back(op, function, from, to);
  const auto varies = [&](int operand) { return variables_[from[operand]].has_gradient; };
  if (function.function == Function::kClip) {
    const auto mask = arrays.add({.size = static_cast<std::size_t>(size_ / 32) + 2});
    operation.mask = mask;
    outputs.push_back(mask);
    saved.push_back(mask);
  } else if (op != Op::kBinary) {
    if (variables_[to].has_gradient) save(from[0]);
  } else if (function.function == Function::kMultiply) {
    if (varies(0)) save(from[1]);
    if (varies(1)) save(from[0]);
  } else if (function.function == Function::kDivide) {
    save(varies(1) ? to : from[1]);
  }
}

void ElementwiseStep::save(int variable) {
  auto& own = variables_[variable];
  if (std::exchange(own.is_saved, true)) return;
  if (own.maker < 0) return saved.push_back(own.array);
  for (const int operand : operations_[own.maker].operands) save(operand);
}

void ElementwiseStep::forward(Arrays& arrays) { Pass{*this, arrays}.forward(); }
void ElementwiseStep::backward(Arrays& arrays) { Pass{*this, arrays}.backward(); }

}  // namespace dxrun::onednn
