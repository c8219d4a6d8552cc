// Stands in front of the module in onednn/, which is loaded only once this back end is chosen.
#include "backend/onednn_backend.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "backend/lanes/lanes.hpp"
#include "backend/onednn/module.hpp"
#include "backend/text_evaluator.hpp"
#include "base/error.hpp"
#include "base/module.hpp"
#include "base/ranges.hpp"
#include "model/onnx/binding.hpp"

namespace dxrun {
namespace {

const OnednnModule& onednn_module() {
  static const auto module = load_module<OnednnModule>("onednn");
  return module;
}

// Every window must meet the image, of which there is one.
bool slides_over_image(const Graph& graph, const Node& node) {
  const auto meets = [&](Axis axis) {
    return std::max(axis.pad_before, axis.pad_after) <= (axis.size - 1) * axis.dilation &&
           (node.op == Op::kConv || axis.dilation == 1);
  };
  const auto& dims = graph[node.input()].dims;
  return dims.size() == 4 && dims.front() == 1 && meets(node.window().rows) &&
         meets(node.window().columns);
}

bool has_onednn_step(const Graph& graph, const Node& node) {
  using enum Function;
  if (node.dims.empty()) return false;
  switch (node.op) {
    case Op::kConv:
    case Op::kMaxPool:
    case Op::kAveragePool:
      return slides_over_image(graph, node);
    case Op::kBinary:
      return contains(std::array{kAdd, kSubtract, kMultiply, kDivide}, node.as<Binary>().function);
    case Op::kReduce:
      return contains(std::array{kAdd, kMean}, node.as<Reduction>().function);
    case Op::kLogSoftmax:
    case Op::kOpaque:
    case Op::kQuantize:
    case Op::kRequantize:
      return false;
    default:
      return true;
  }
}

class OnednnBackend final : public Backend {
 public:
  std::string name() const override { return "onednn"; }
  std::string obstacle(const Model& model) const override {
    const auto& graph = model.graph;
    if (graph.is_foreign()) return model.binding->unreadable;
    if (torch_backend().device() != "cpu") return "it runs on the CPU alone";
    if (!contains(lanes::targets(), "AVX2")) return "it needs an x86 CPU with AVX2";
    for (const auto& node : graph.nodes()) {
      if (node.precision != Precision::kFp32) return "it has a reduced precision";
      if (!has_onednn_step(graph, node))
        return fmt::format("it has no kernel for \"{}\"", node.name);
    }
    return "";
  }

  std::string identity() const override { return onednn_module().identity(); }
  std::string training_identity(const Graph& graph) const override {
    return torch_backend().training_identity(graph);
  }
  std::string instruction_set() const override { return onednn_module().instruction_set(); }

  // One image fills the vectors, and the tensors of several would not fit the caches.
  std::size_t batch_size(const Models& /*models*/) const override { return 1; }
  const Backend& with_batch_size(std::size_t /*slots*/) const override {
    warn("batch_size has no effect on the onednn back end, which runs each input alone.");
    return *this;
  }
  bool is_batch_invariant() const override { return true; }
  // Each holds its models' packed weights.
  std::size_t evaluators_kept() const override { return 1; }

  std::unique_ptr<Evaluator> make_evaluator(const Models& models) const override {
    // Models without a file, such as mutants, come by the hundred and would fill the node's memory.
    const bool last =
        std::ranges::none_of(models, [](const auto& one) { return one->file.empty(); });
    const onednn::Pool::Share share = share_on_node;
    const auto make = onednn_module().make_factory(last ? share : nullptr);
    return take_tokens(models) ? make_text_evaluator(models, make) : make(models);
  }
  std::unique_ptr<Learner> make_learner(const Graph& graph, double learning_rate) const override {
    return torch_backend().make_learner(graph, learning_rate);
  }
};

}  // namespace

const Backend& onednn_backend() {
  static const OnednnBackend kBackend;
  return kBackend;
}

// Torch shares the reading of the weights and each node's fixed cost among a batch. This back end
// pays them for every input, so they must not outweigh the work. Costs are in multiply-adds.
bool onednn_is_faster(const Models& models) {
  constexpr std::size_t kLeastWork = 1 << 24;
  constexpr std::size_t kCostOfParameter = 18;
  constexpr std::size_t kCostOfStep = 50'000;
  constexpr std::size_t kCostOfScalarValue = 500;
  if (take_tokens(models)) return true;  // there torch has no batches either
  std::size_t work = 0;
  std::size_t costs = 0;
  for (const auto& model : models) {
    const auto& graph = model->graph;
    work += graph.multiply_adds();
    costs += (kCostOfParameter * graph.parameters()) + (kCostOfStep * graph.nodes().size());
    for (const auto& node : graph.nodes()) {
      if (node.op == Op::kUnary && !onednn::is_vectorised(node.as<Unary>()))
        costs += kCostOfScalarValue * node.shape.size();
    }
  }
  return work >= std::max(kLeastWork, costs);
}

}  // namespace dxrun
