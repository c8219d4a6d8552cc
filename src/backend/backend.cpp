#include "backend/backend.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "backend/lanes/kernels.hpp"
#include "backend/lanes/lanes.hpp"
#include "backend/torch/module.hpp"
#include "model/module.hpp"

namespace dxrun {
namespace {

const TorchModule& torch_module() {
  static const auto module = load_module<TorchModule>("torch");
  return module;
}

// LibTorch's bits change with the size of a batch, and in some versions with the place in it. So
// batches are padded to a size that the graphs alone decide: the least at which a pass's fixed
// costs are a small part of it, as far as memory allows. Costs are counted in multiply-adds.
std::size_t torch_slots(const Models& models) {
  constexpr std::size_t kMostSlots = 32;
  constexpr std::int64_t kFloatsInMib = 1 << 18;
  constexpr std::size_t kCostOfWeight = 40;
  constexpr std::size_t kCostOfNode = 1'500'000;
  constexpr std::size_t kWorkPerFixedCost = 8;
  std::size_t values = 0;
  std::size_t work = 0;
  std::size_t fixed = 0;
  std::int64_t room = 1792 * kFloatsInMib;  // for weights and tensors
  for (const auto& model : models) {
    const auto& graph = model->graph;
    for (const auto& node : graph.nodes())
      values += node.is_view() || node.op == Op::kRelu ? 0 : node.shape.size();
    room -= static_cast<std::int64_t>(graph.parameters());
    work += graph.multiply_adds();
    fixed += (kCostOfWeight * graph.parameters()) + (kCostOfNode * graph.nodes().size());
  }
  const std::size_t most_values = std::clamp(room, 384 * kFloatsInMib, 768 * kFloatsInMib);
  std::size_t slots = 1;
  while (slots < kMostSlots && slots * work < kWorkPerFixedCost * fixed &&
         2 * slots * values <= most_values)
    slots *= 2;
  return slots;
}

// Only LibTorch's learner has dropout.
bool drops_out(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) { return node.dropout > 0; });
}

bool on_gpu = false;

}  // namespace

void use_cuda(int local_rank) {
  if (const auto obstacle = torch_module().use_gpu(local_rank); !obstacle.empty())
    throw InputError{"--device cuda: " + obstacle};
  on_gpu = true;
}

std::string torch_device_name() { return on_gpu ? "cuda" : "cpu"; }

std::string name_of(Backend backend) { return backend == Backend::kLanes ? "lanes" : "torch"; }

Backend choose_backend(const std::string& request, const Models& models) {
  if (request == "torch") return Backend::kTorch;
  for (const auto& model : models) {
    const auto obstacle = lanes::obstacle(model->graph);
    if (obstacle.empty()) continue;
    if (request == "auto") return Backend::kTorch;
    throw InputError{fmt::format("--backend lanes cannot run {}: {}", model->name, obstacle)};
  }
  return Backend::kLanes;
}

Backend choose_trainer(const Graph& graph) {
  const bool convolves = std::ranges::count(graph.nodes(), Op::kConv, &Node::op) > 0;
  return !on_gpu && convolves && !drops_out(graph) && lanes::obstacle(graph).empty()
             ? Backend::kLanes
             : Backend::kTorch;
}

std::unique_ptr<Evaluator> make_evaluator(Backend backend, const Models& models) {
  return backend == Backend::kLanes ? lanes::make_evaluator(models)
                                    : torch_module().make_evaluator(models, torch_slots(models));
}

std::size_t slots_of(Backend backend, const Models& models) {
  return backend == Backend::kLanes ? lanes::kernels_for(lanes::chosen_target()).lanes
                                    : torch_slots(models);
}

std::size_t group_size(Backend backend, const Models& models) {
  constexpr std::size_t kSearchesPerSlot = 4;  // so that slots seldom idle while the last ones end
  const auto slots = backend == Backend::kLanes ? 1 : torch_slots(models);
  return slots == 1 ? 1 : kSearchesPerSlot * slots;
}

std::unique_ptr<Learner> make_learner(Backend backend, const Graph& graph, double learning_rate) {
  return backend == Backend::kLanes && !drops_out(graph)
             ? lanes::make_learner(graph, learning_rate)
             : torch_module().make_learner(graph, learning_rate);
}

}  // namespace dxrun
