#include <algorithm>

#include "backend/backend.hpp"
#include "backend/lanes/kernels.hpp"
#include "backend/lanes/lanes.hpp"
#include "base/error.hpp"
#include "model/onnx/binding.hpp"

namespace dxrun {
namespace {

// Only LibTorch's learner has dropout and branches.
bool trains_on_torch(const Graph& graph) {
  return !lanes::is_small_chain(graph) ||
         std::ranges::any_of(graph.nodes(), [](const Node& node) { return node.dropout > 0; });
}

class LanesBackend final : public Backend {
 public:
  std::string name() const override { return "lanes"; }
  std::string obstacle(const Model& model) const override {
    if (model.graph.token_graphs() != nullptr) return "it takes text";
    return model.graph.is_foreign() ? model.binding->unreadable : lanes::obstacle(model.graph);
  }

  std::string identity() const override {
    lanes::chosen_target();  // only to check it: passes have the same bits on all
    return name();
  }
  std::string training_identity(const Graph& graph) const override {
    return trains_on_torch(graph) ? torch_backend().training_identity(graph) : instruction_set();
  }
  std::string instruction_set() const override { return lanes::chosen_target(); }

  std::size_t batch_size(const Models& /*models*/) const override {
    return lanes::kernels_for(lanes::chosen_target()).lanes;
  }
  const Backend& with_batch_size(std::size_t /*slots*/) const override {
    warn("batch_size has no effect on the lanes back end, whose batch is one vector.");
    return *this;
  }
  bool is_batch_invariant() const override { return true; }
  std::size_t evaluators_kept() const override { return 8; }

  std::unique_ptr<Evaluator> make_evaluator(const Models& models) const override {
    return lanes::make_evaluator(models);
  }
  std::unique_ptr<Learner> make_learner(const Graph& graph, double learning_rate) const override {
    return trains_on_torch(graph) ? torch_backend().make_learner(graph, learning_rate)
                                  : lanes::make_learner(graph, learning_rate);
  }
};

}  // namespace

const Backend& lanes_backend() {
  static const LanesBackend kBackend;
  return kBackend;
}

}  // namespace dxrun
