#include <algorithm>

#include "model/onnx/passes.hpp"

namespace dxrun::onnx {
namespace {

// Moves reshapes and transposes towards the output until they cancel. A network that was written
// with its channels last then has the nodes of one written with them first.
class Straightener {
 public:
  Program run(Program program) && {
    std::vector<TensorId> ids;
    for (auto& node : program) {
      renumber(node, ids);
      ids.push_back(place(std::move(node), kMostViews));
    }
    return prune(std::move(nodes_), ids.back());
  }

 private:
  static constexpr int kMostViews = 4;  // that one node is moved past

  TensorId place(Node node, int reach) {
    if (node.op == Op::kTranspose) join_transposes(node);
    if (node.op == Op::kReshape) {
      if (nodes_[node.input()].op == Op::kReshape) node.operands = nodes_[node.input()].operands;
      if (nodes_[node.input()].dims == node.dims) return node.input();
    }
    if (node.op == Op::kDense) absorb_transpose(node);
    if (reach > 0 && can_pass_views(node)) {
      auto view = nodes_[node.input()];
      if (auto* affine = per_axis(node)) affine->axis = axis_before(view, affine->axis).value_or(0);
      for (auto& operand : node.operands) operand = nodes_[operand].input();
      node.dims = nodes_[node.input()].dims;
      view.operands = {place(std::move(node), reach - 1)};
      return place(std::move(view), 0);
    }
    nodes_.push_back(std::move(node));
    return static_cast<TensorId>(nodes_.size()) - 1;
  }

  void join_transposes(Node& node) const {
    auto& order = node.as<Transpose>().order;
    if (const auto& before = nodes_[node.input()]; before.op == Op::kTranspose) {
      order = permuted(before.as<Transpose>().order, order);
      node.operands = before.operands;
    }
    auto moved = order;
    std::erase_if(moved, [&](std::int64_t axis) { return nodes_[node.input()].dims[axis] == 1; });
    if (!std::ranges::is_sorted(moved)) return;
    node.op = Op::kReshape;
    node.attributes = {};
  }

  std::optional<int> axis_before(const Node& view, int axis) const {
    if (view.op == Op::kTranspose) return view.as<Transpose>().order[axis];
    return same_axis(view.dims, axis, nodes_[view.input()].dims);
  }

  bool can_pass_views(Node& node) const {
    if (!is_pointwise(node) && node.op != Op::kBinary) return false;
    const auto& view = nodes_[node.input()];
    if (!view.is_view() && view.op != Op::kTranspose) return false;
    if (const auto* affine = per_axis(node); affine != nullptr && !axis_before(view, affine->axis))
      return false;
    return std::ranges::all_of(node.operands, [&](TensorId id) {
      const auto& other = nodes_[id];
      return other.op == view.op && other.dims == view.dims &&
             nodes_[other.input()].dims == nodes_[view.input()].dims &&
             (view.is_view() || other.as<Transpose>().order == view.as<Transpose>().order);
    });
  }

  // Behind a transpose and a flatten, the weights can be reordered in place of the values.
  void absorb_transpose(Node& dense) {
    auto flatten = nodes_[dense.input()].op == Op::kReshape ? nodes_[dense.input()] : Node{};
    if (flatten.op != Op::kReshape || flatten.dims.back() != elements_of(flatten.dims)) return;
    const auto& turned = nodes_[flatten.input()];
    if (turned.op != Op::kTranspose) return;
    const auto strides =
        permuted(strides_of(nodes_[turned.input()].dims), turned.as<Transpose>().order);
    Dims sources(elements_of(turned.dims));
    for (std::int64_t i = 0; auto& source : sources)
      source = strided_offset(i++, turned.dims, strides);
    const bool has_weights = dense.weights.size() > dense.bias.size();
    for (auto row = dense.weights.begin(); has_weights && row != dense.weights.end();
         row += std::ssize(sources)) {
      const std::vector given(row, row + std::ssize(sources));
      for (std::size_t i = 0; i < sources.size(); ++i) row[sources[i]] = given[i];
    }
    flatten.operands = turned.operands;
    dense.operands = {place(std::move(flatten), 0)};
  }

  Program nodes_;
};

bool fold_into(Node& source, const Node& node) {
  const auto& affine = node.as<Affine>();
  const bool uniform = affine.scales.size() == 1;
  if (source.precision != node.precision) return false;
  if (source.applies(Function::kAtan) && uniform && affine.centres.front() == 0 &&
      affine.scales.front() > 0) {
    source.as<Unary>().alpha *= affine.scales.front();
    return true;
  }
  const auto channel_axis = source.op == Op::kConv ? 1 : std::ssize(source.dims) - 1;
  if (!source.is_weighted() || (!uniform && affine.axis != channel_axis)) return false;
  // Scaled weights would no longer be numbers of a reduced precision.
  const bool scales = std::ranges::any_of(affine.scales, [](float scale) { return scale != 1; });
  if (scales && source.precision != Precision::kFp32) return false;
  const auto fan_in = source.weights.size() / source.bias.size();
  for (std::size_t channel = 0; channel < source.bias.size(); ++channel) {
    const auto i = uniform ? 0 : channel;
    source.bias[channel] = (source.bias[channel] - affine.centres[i]) * affine.scales[i];
    for (auto& weight : std::span{source.weights}.subspan(channel * fan_in, scales ? fan_in : 0))
      weight *= affine.scales[i];
  }
  return true;
}

Program fold_affines(Program program) {
  auto readers = readers_of(program);
  std::vector<TensorId> ids;
  for (TensorId id = 0; auto& node : program) {
    renumber(node, ids);
    const bool folded = node.op == Op::kAffine && readers[node.input()].size() == 1 &&
                        fold_into(program[node.input()], node);
    if (folded) readers[node.input()] = readers[id];
    ids.push_back(folded ? node.input() : id);
    ++id;
  }
  return prune(std::move(program), ids.back());
}

}  // namespace

Program simplify(Program program) { return fold_affines(Straightener{}.run(std::move(program))); }

Program prune(Program program, TensorId result) {
  std::vector<bool> needed(result + 1);
  needed.front() = needed.back() = true;
  for (auto id = result; id > 0; --id) {
    if (!needed[id]) continue;
    for (const auto operand : program[id].operands) needed[operand] = true;
  }
  Program kept;
  std::vector<TensorId> ids;
  for (TensorId id = 0; id <= result; ++id) {
    ids.push_back(static_cast<TensorId>(kept.size()));
    if (needed[id]) renumber(kept.emplace_back(std::move(program[id])), ids);
  }
  return kept;
}

void renumber(Node& node, const std::vector<TensorId>& new_ids) {
  for (auto& operand : node.operands) operand = new_ids[operand];
}

std::optional<int> same_axis(const Dims& from, int axis, const Dims& to) {
  if (from.empty()) return {};
  const auto stride = strides_of(from)[axis];
  const auto strides = strides_of(to);
  for (auto other = static_cast<int>(to.size()) - 1; other >= 0; --other) {
    if (to[other] == from[axis] && strides[other] == stride) return other;
  }
  return {};
}

bool is_pointwise(const Node& node) {
  return node.op == Op::kRelu || node.op == Op::kUnary || node.op == Op::kAffine ||
         node.op == Op::kQuantize || node.op == Op::kRequantize;
}

Affine* per_axis(Node& node) {
  auto* quantization = std::get_if<Quantization>(&node.attributes);
  auto* affine =
      quantization != nullptr ? &quantization->grid : std::get_if<Affine>(&node.attributes);
  return affine != nullptr && affine->scales.size() > 1 ? affine : nullptr;
}

}  // namespace dxrun::onnx
