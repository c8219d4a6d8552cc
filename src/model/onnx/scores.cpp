#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "base/error.hpp"
#include "model/onnx/passes.hpp"

namespace dxrun::onnx {
namespace {

TensorId last_of(const Program& program) { return static_cast<TensorId>(program.size()) - 1; }
std::int64_t size_of(const Node& node) { return elements_of(node.dims); }

// Steps back over reshapes and widening casts, and if asked over rounding too.
TensorId before_views(const Program& program, TensorId id, bool rounding) {
  for (;; id = program[id].input()) {
    const auto& node = program[id];
    const bool casts =
        node.applies(Function::kIdentity) && (rounding || node.precision == Precision::kFp32);
    if (node.op != Op::kReshape && !casts && !(rounding && node.op == Op::kRequantize)) return id;
  }
}

// What a final softmax or sigmoid reads. scikit-learn ends a binary classifier in [1 - p, p].
std::optional<TensorId> logits_behind(const Program& program) {
  const auto* node = &program[before_views(program, last_of(program), true)];
  if (node->op == Op::kSoftmax || node->op == Op::kLogSoftmax) {
    if (size_of(*node) > 1 && node->dims[node->as<Softmax>().axis] == size_of(*node))
      return node->input();
  }
  if (node->op == Op::kConcat && size_of(*node) == 2) {
    const auto& rest = program[before_views(program, node->input(), true)];
    const auto share = before_views(program, node->operands[1], true);
    if (rest.op == Op::kAffine && before_views(program, rest.input(), true) == share &&
        rest.as<Affine>().centres.front() == 1 && rest.as<Affine>().scales.front() == -1) {
      node = &program[share];
    }
  }
  if (node->applies(Function::kSigmoid) && size_of(*node) == 1) return node->input();
  return {};
}

void extend(Program& program, Node node) {
  node.operands = {last_of(program)};
  if (node.dims.empty()) node.dims = program.back().dims;
  program.push_back(std::move(node));
}

void end_at(Program& program, TensorId id) {
  id = before_views(program, id, false);
  program = prune(std::move(program), id);
}

void flatten(Program& program) {
  const Dims flat{1, size_of(program.back())};
  if (program.back().dims != flat) extend(program, {.op = Op::kReshape, .dims = flat});
}

// From x to (x - centres) * scales, for two classes.
void make_pair(Program& program, std::vector<float> centres, std::vector<float> scales) {
  extend(program, {.op = Op::kGather, .attributes = Gather{1, {0, 0}}, .dims = {1, 2}});
  extend(program,
         {.op = Op::kAffine, .attributes = Affine{1, std::move(centres), std::move(scales)}});
}

}  // namespace

Program with_one_output(Program program, std::int64_t index) {
  const auto size = size_of(program.back());
  if (index >= size)
    throw InputError{fmt::format("gives {} values, so output_index must be below that", size)};
  // A sigmoid stays last, so that the logit behind it is still found.
  const bool sigmoids = ends_in_sigmoids(program);
  if (sigmoids) end_at(program, program[before_views(program, last_of(program), true)].input());
  flatten(program);
  extend(program, {.op = Op::kGather, .attributes = Gather{1, {index}}, .dims = {1, 1}});
  if (sigmoids) extend(program, {.op = Op::kUnary, .attributes = Unary{Function::kSigmoid}});
  return program;
}

bool ends_in_sigmoids(const Program& program) {
  const auto& last = program[before_views(program, last_of(program), true)];
  return last.applies(Function::kSigmoid) && size_of(last) > 1;
}

std::string kind_of_output(const Program& program) {
  if (logits_behind(program) ||
      program[before_views(program, last_of(program), true)].applies(Function::kSigmoid))
    return "probabilities";
  return size_of(program.back()) == 1 ? "value" : "logits";
}

Program with_scores(Program program, const std::string& kind) {
  const bool probabilities = kind == "probabilities";
  const auto logits = probabilities ? logits_behind(program) : std::nullopt;
  end_at(program, logits.value_or(last_of(program)));
  const auto size = size_of(program.back());
  if (kind == "value") {
    if (size > 1)
      throw InputError{
          fmt::format("gives {} values, and output = \"value\" needs one; choose it with "
                      "output_index, and use the oracle gap",
                      size)};
    if (program.back().op == Op::kSoftmax)
      throw InputError{"ends in a softmax of one value, which is always 1"};
    return program;
  }
  flatten(program);
  if (probabilities && !logits) {
    if (size == 1) make_pair(program, {1, 0}, {-1, 1});
    // A probability that has underflowed to 0 is no fault of the model.
    using Limits = std::numeric_limits<float>;
    extend(program, {.op = Op::kUnary,
                     .attributes = Unary{Function::kClip, Limits::min(), Limits::infinity()}});
    extend(program, {.op = Op::kUnary, .attributes = Unary{Function::kLog}});
  } else if (size == 1) {
    make_pair(program, {0, 0},
              {-0.5F, 0.5F});  // softmax(-z / 2, z / 2) is (1 - sigmoid(z), sigmoid(z))
  }
  if (probabilities) {
    extend(program, {.op = Op::kSoftmax, .attributes = Softmax{}, .name = "softmax"});
  } else if (program.back().op == Op::kSoftmax) {
    extend(program, {.op = Op::kUnary, .attributes = Unary{Function::kIdentity}});
  }
  return program;
}

}  // namespace dxrun::onnx
