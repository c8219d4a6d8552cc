#include <algorithm>
#include <limits>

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

// What a final sigmoid reads.
std::optional<TensorId> behind_sigmoids(const Program& program) {
  const auto& last = program[before_views(program, last_of(program), true)];
  return last.applies(Function::kSigmoid) ? std::optional{last.input()} : std::nullopt;
}

// A probability that has underflowed to 0 is no fault of the model.
void take_logarithms(Program& program) {
  using Limits = std::numeric_limits<float>;
  extend(program, {.op = Op::kUnary,
                   .attributes = Unary{Function::kClip, Limits::min(), Limits::infinity()}});
  extend(program, {.op = Op::kUnary, .attributes = Unary{Function::kLog}});
}

// From p to log(p) - log(1 - p).
void take_log_odds(Program& program) {
  const auto shares = last_of(program);
  const auto size = static_cast<std::size_t>(size_of(program.back()));
  take_logarithms(program);
  const auto logarithms = last_of(program);
  extend(program, {.op = Op::kAffine,
                   .attributes = Affine{1, std::vector(size, 1.0F), std::vector(size, -1.0F)}});
  program.back().operands = {shares};
  take_logarithms(program);
  extend(program, {.op = Op::kBinary, .attributes = Binary{Function::kSubtract}});
  program.back().operands.insert(program.back().operands.begin(), logarithms);
}

}  // namespace

Program with_one_output(Program program, std::int64_t index) {
  const auto size = size_of(program.back());
  if (index >= size) throw InputError{"gives {} values, so output_index must be below that", size};
  // A sigmoid stays last, so that the logit behind it is still found.
  const auto sigmoids = behind_sigmoids(program);
  if (sigmoids) end_at(program, *sigmoids);
  flatten(program);
  extend(program, {.op = Op::kGather, .attributes = Gather{1, {index}}, .dims = {1, 1}});
  if (sigmoids) extend(program, {.op = Op::kUnary, .attributes = Unary{Function::kSigmoid}});
  return program;
}

void find_signs(const Program& program, OutputSigns& signs) {
  signs.sigmoid = behind_sigmoids(program).has_value();
  signs.softmax = !signs.sigmoid && logits_behind(program);
}

void require_fit(OutputForm form, std::int64_t size) {
  if (form.key != "value" || size == 1) return;
  throw InputError{
      R"(gives {} values, and output = "value" needs one; write "values", or choose one with output_index)",
      size};
}

Program with_scores(Program program, OutputForm form) {
  const bool probabilities = form.probabilities;
  const auto logits = form.kind == OutputKind::kTags ? behind_sigmoids(program)
                      : probabilities                ? logits_behind(program)
                                                     : std::nullopt;
  end_at(program, logits.value_or(last_of(program)));
  const auto size = size_of(program.back());
  require_fit(form, size);
  if (size == 1 && program.back().op == Op::kSoftmax)
    throw InputError{"ends in a softmax of one value, which is always 1"};
  if (size > 1 || form.kind != OutputKind::kValues) flatten(program);
  if (form.kind != OutputKind::kClasses) {
    if (probabilities && !logits) take_log_odds(program);
    return program;
  }
  if (probabilities && !logits) {
    if (size == 1) make_pair(program, {1, 0}, {-1, 1});
    take_logarithms(program);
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
