#include "backend/onednn/plan.hpp"

#include <algorithm>
#include <stdexcept>

#include "backend/onednn/elementwise.hpp"
#include "backend/onednn/steps.hpp"
#include "base/ranges.hpp"

namespace dxrun::onednn {
namespace {

Dims channels_innermost(const Dims& dims) {
  return dims.size() == 4 ? strides_in_order(dims, {0, 2, 3, 1}) : row_major(dims);
}

// The view's order of axes, with those from `first` up to `end` moved innermost.
Dims order_ending_in(const View& view, std::int64_t first, std::int64_t end) {
  auto order = view.order();
  std::erase_if(order, [&](auto axis) { return axis >= first && axis < end; });
  for (auto axis = first; axis < end; ++axis) order.push_back(axis);
  return order;
}

// A tensor keeps the layout of its operand, and is copied only for a step that needs another.
class Planner {
 public:
  explicit Planner(Arrays& arrays) : arrays_{arrays} {}

  Plan run(const Graph& graph) && {
    for (const auto& node : graph.nodes()) plan_.views.push_back(lower(node));
    std::vector<int> readers(arrays_.count());
    for (const auto& step : plan_.steps) {
      for (const auto input : step->inputs) ++readers[input];
    }
    for (const auto& step : plan_.steps)
      arrays_[step->outputs[0]].takes_bf16 = step->wants_bf16 && readers[step->outputs[0]] == 1;
    return std::move(plan_);
  }

 private:
  using Views = std::vector<View>;

  View lower(const Node& node) {
    const auto operands = to_vector(node.operands, [&](TensorId id) { return plan_.views[id]; });
    switch (node.op) {
      case Op::kInput:
        return {arrays_.add({.size = node.shape.size(), .has_gradient = true}), node.dims,
                channels_innermost(node.dims)};
      case Op::kConstant:
        return constant(node.as<Constant>().values, node.dims);
      case Op::kFlatten:
      case Op::kReshape:
        if (auto same = operands[0].reshaped(node.dims)) return *same;
        return {laid_out(operands[0], row_major(operands[0].dims)).array, node.dims,
                row_major(node.dims)};
      case Op::kTranspose:
        return operands[0].transposed(node.as<Transpose>().order);
      case Op::kRelu:
      case Op::kWhere:
        return elementwise(node.op, {}, operands, node.dims);
      case Op::kUnary:
        return elementwise(node.op, node.as<Unary>(), operands, node.dims);
      case Op::kBinary:
        return elementwise(node.op, {node.as<Binary>().function}, operands, node.dims);
      case Op::kAffine: {
        const auto& [axis, centres, scales] = node.as<Affine>();
        const auto centred = with_constant(Function::kSubtract, operands[0], centres, 0, axis);
        return with_constant(Function::kMultiply, centred, scales, 1, axis);
      }
      case Op::kDivide: {
        const auto [divisor, shift] = node.as<Division>();
        const auto quotient = with_constant(Function::kDivide, operands[0], {divisor}, 1);
        return with_constant(Function::kAdd, quotient, {shift}, 0);
      }
      case Op::kConv:
      case Op::kMaxPool:
      case Op::kAveragePool:
        return slide(node, operands[0]);
      case Op::kDense:
      case Op::kLayerNorm:
      case Op::kSoftmax:
        return along_rows(node, operands[0]);
      case Op::kMatMul:
        return multiply(node, operands);
      default:
        return rearrange(node, operands);
    }
  }

  View result_of(const Views& operands, Dims dims, Dims strides) {
    const bool varies =
        std::ranges::any_of(operands, [&](auto& x) { return arrays_[x.array].has_gradient; });
    const auto size = static_cast<std::size_t>(elements_of(dims));
    return {arrays_.add({.size = size, .has_gradient = varies}), std::move(dims),
            std::move(strides)};
  }

  // The largest operand, and among equals the first that depends on the input, sets the layout.
  Dims strides_like(const Views& operands, const Dims& dims) {
    const auto rank = [&](const View& x) {
      return std::pair{arrays_[x.array].size, arrays_[x.array].has_gradient};
    };
    return strides_in_order(dims, std::ranges::max(operands, {}, rank).order());
  }

  void add(std::unique_ptr<Step> step) {
    plan_.steps.push_back(std::move(step));
    open_ = nullptr;
  }

  View constant(const std::vector<float>& values, const Dims& dims) {
    const auto id = arrays_.add({.size = values.size(), .is_constant = true});
    std::ranges::copy(values, arrays_.make(id));
    return {id, dims, row_major(dims)};
  }

  View expanded(const View& x, const Dims& dims, const Dims& strides) {
    if (x.dims == dims && x.fits(strides)) return {x.array, dims, strides};
    auto y = result_of({x}, dims, strides);
    add(rearrangement({{{x.array, {dims, {x.repeating_strides()}, {strides}}}}}, y.array));
    return y;
  }

  View laid_out(const View& x, const Dims& strides) { return expanded(x, x.dims, strides); }

  // An operand that has the result's strides on its own axes repeats with a period of its size.
  View elementwise(Op op, Unary function, const Views& operands, const Dims& dims) {
    auto y = result_of(operands, dims, strides_like(operands, dims));
    if (function.function == Function::kIsNan) arrays_[y.array].has_gradient = false;
    const auto from = to_vector(operands, [&](const View& x) {
      return x.fits(y.strides) ? x.array : expanded(x, dims, y.strides).array;
    });
    if (open_ == nullptr || !open_->continues(elements_of(dims), from)) {
      auto step = std::make_unique<ElementwiseStep>(elements_of(dims));
      open_ = step.get();
      plan_.steps.push_back(std::move(step));
    }
    open_->append(arrays_, op, function, from, y.array);
    return y;
  }

  // The values lie along `axis`, or are one for all. Where all are neutral, nothing is done.
  View with_constant(Function function, const View& x, const std::vector<float>& values,
                     float neutral, int axis = 0) {
    if (std::ranges::count(values, neutral) == std::ssize(values)) return x;
    Dims dims(x.dims.size(), 1);
    if (values.size() > 1) dims[axis] = std::ssize(values);
    return elementwise(Op::kBinary, {function}, {x, constant(values, dims)}, x.dims);
  }

  View slide(const Node& node, const View& image) {
    auto y = result_of({image}, node.dims, channels_innermost(node.dims));
    const auto whole = [](Axis axis, std::int64_t side) {
      return axis.size == side && axis.pad_before + axis.pad_after == 0;
    };
    if (node.op == Op::kConv && node.as<Convolution>().groups == 1 &&
        whole(node.window().rows, image.dims[2]) && whole(node.window().columns, image.dims[3])) {
      add(dense(arrays_.pool, node, laid_out(image, row_major(image.dims)), y.array));
      return y;
    }
    const auto x = laid_out(image, channels_innermost(image.dims));
    if (node.op == Op::kConv) {
      plan_.uses_winograd = plan_.uses_winograd || takes_winograd(node, x.dims);
      add(convolution(arrays_.pool, node, x, y.array));
    } else {
      add(node.op == Op::kMaxPool ? max_pool(arrays_, node, x, y.array)
                                  : average_pool(node, x, y.array));
    }
    return y;
  }

  View along_rows(const Node& node, View x) {
    // A dense layer of a list of layers also takes an image of one pixel.
    if (x.dims.size() != node.dims.size()) x = {x.array, {1, elements_of(x.dims)}, {1, 1}};
    const auto rank = std::ssize(x.dims);
    auto first = rank - 1;
    if (node.op == Op::kLayerNorm) first = node.as<LayerNorm>().first_axis;
    if (node.op == Op::kSoftmax) first = node.as<Softmax>().axis;
    const auto end = node.op == Op::kSoftmax ? first + 1 : rank;
    const auto order = order_ending_in(x, first, end);
    x = laid_out(x, strides_in_order(x.dims, order));
    auto y = result_of({x}, node.dims, strides_in_order(node.dims, order));
    const auto length = elements_of(std::span{x.dims}.subspan(first, end - first));
    add(node.op == Op::kDense ? dense(arrays_.pool, node, x, y.array)
                              : normalisation(node, length, x.array, y.array));
    return y;
  }

  View multiply(const Node& node, Views factors) {
    const auto rows = node.dims.size() - 2;
    for (auto& x : factors) {
      // A factor that is repeated needs a place for the gradient of each use.
      auto dims = x.dims;
      if (arrays_[x.array].has_gradient) std::copy_n(node.dims.begin(), rows, dims.begin());
      const bool is_matrix =
          std::min(dims[rows], dims.back()) > 1 && std::min(x.strides[rows], x.strides.back()) == 1;
      if (dims != x.dims || !is_matrix) x = expanded(x, dims, row_major(dims));
    }
    auto y = result_of(factors, node.dims, row_major(node.dims));
    add(matrix_product(arrays_, factors[0], factors[1], y));
    return y;
  }

  // Each run of evenly spaced indices is one move.
  static Rearrangement gathering(const Gather& gather, const View& x, const View& y) {
    const auto& [axis, indices] = gather;
    Rearrangement rule;
    for (std::int64_t first = 0, end = 0; first < std::ssize(indices); first = end) {
      end = first + 1;
      const auto step = end < std::ssize(indices) ? indices[end] - indices[first] : 0;
      while (end < std::ssize(indices) && indices[end] - indices[end - 1] == step) ++end;
      auto dims = y.dims;
      dims[axis] = end - first;
      Region from{x.strides, indices[first] * x.strides[axis]};
      from.strides[axis] *= step;
      rule.parts.push_back({x.array, {dims, from, {y.strides, first * y.strides[axis]}}});
    }
    return rule;
  }

  View rearrange(const Node& node, const Views& operands) {
    const auto& x = operands[0];
    const auto strides = strides_like(operands, node.dims);
    if (node.op == Op::kExpand) return expanded(x, node.dims, strides);
    auto y = result_of(operands, node.dims, strides);
    Rearrangement rule;
    const auto place = [&](const View& part, Region to) {
      rule.parts.push_back({part.array, {part.dims, {part.strides}, to}});
    };
    if (node.op == Op::kGather) {
      rule = gathering(node.as<Gather>(), x, y);
    } else if (node.op == Op::kConcat) {
      const int axis = node.as<Concat>().axis;
      for (std::int64_t first = 0; const auto& part : operands) {
        place(part, {strides, first * strides[axis]});
        first += part.dims[axis];
      }
    } else if (node.op == Op::kPad) {
      const auto& [before, after, value] = node.as<Pad>();
      place(x, {strides, std::inner_product(before.begin(), before.end(), strides.begin(), 0L)});
      rule.background = value;
    } else if (node.op == Op::kReduce) {
      const auto count = elements_of(x.dims) / elements_of(y.dims);
      place(x, {y.repeating_strides()});
      rule.background = 0;
      rule.sum_scale =
          node.as<Reduction>().function == Function::kMean ? 1 / static_cast<float>(count) : 1;
    } else {
      throw std::logic_error{"the onednn back end has no step for " + node.name};
    }
    add(rearrangement(std::move(rule), y.array));
    return y;
  }

  Arrays& arrays_;
  Plan plan_;
  ElementwiseStep* open_ = nullptr;  // the last step, if it is one of those
};

}  // namespace

Plan make_plan(const Graph& graph, Arrays& arrays) { return Planner{arrays}.run(graph); }

}  // namespace dxrun::onednn
