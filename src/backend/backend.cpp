#include "backend/backend.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "backend/lanes/plan.hpp"
#include "backend/onednn_backend.hpp"

namespace dxrun {
namespace {

// In the order in which "auto" tries them.
constexpr std::array kBackends{lanes_backend, onednn_backend, torch_backend, onnxruntime_backend,
                               python_backend};

}  // namespace

std::string Backend::obstacle_among(const Models& models) const {
  for (const auto& model : models) {
    if (const auto why = obstacle(*model); !why.empty()) return model->name + ": " + why;
  }
  return "";
}

std::size_t Backend::group_size(const Models& models, std::size_t searches) const {
  // Larger groups keep the slots busy while the last searches end, but give fewer ranks work.
  constexpr std::size_t kMostPerSlot = 4;
  constexpr std::size_t kGroupsFirst = 4;
  const auto slots = is_batch_invariant() ? 1 : batch_size(models);
  if (slots == 1) return 1;
  return slots * std::clamp<std::size_t>(searches / (kGroupsFirst * slots), 1, kMostPerSlot);
}

std::vector<std::string> backend_choices() {
  std::vector<std::string> names{"auto"};
  for (const auto backend : kBackends) names.push_back(backend().name());
  return names;
}

const Backend& choose_backend(const std::string& request, const Models& models) {
  std::string refusal = "there is no back end named " + request;
  for (const auto candidate : kBackends) {
    const auto& backend = candidate();
    if (request != "auto" && request != backend.name()) continue;
    if (request == "auto" && candidate == onednn_backend && !onednn_is_faster(models) &&
        torch_backend().obstacle_among(models).empty())
      continue;
    const auto obstacle = backend.obstacle_among(models);
    if (obstacle.empty()) return backend;
    if (request == "auto" && candidate == python_backend) continue;
    refusal = fmt::format("--backend {} cannot run {}", backend.name(), obstacle);
  }
  throw InputError{refusal};
}

// Dense layers alone are matrix products, at which LibTorch is as good.
const Backend& choose_trainer(const Graph& graph) {
  const bool convolves = std::ranges::count(graph.nodes(), Op::kConv, &Node::op) > 0;
  return torch_backend().device() == "cpu" && convolves && lanes::is_small_chain(graph) &&
                 lanes::obstacle(graph).empty()
             ? lanes_backend()
             : torch_backend();
}

}  // namespace dxrun
