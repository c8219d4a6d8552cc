#include "backend/backend.hpp"

#include <algorithm>
#include <stdexcept>

#include <dlfcn.h>
#include <fmt/format.h>

#include "backend/lanes/kernels.hpp"
#include "backend/lanes/lanes.hpp"
#include "backend/torch/module.hpp"
#include "base/build.hpp"
#include "base/files.hpp"

namespace dxrun {
namespace {

const TorchModule& load_torch_module() {
  constexpr std::string_view kFile = "lib/libdxrun_torch.so";
  auto path = program_prefix() / kFile;
  if (!is_present(path)) path = fs::path{build().binary_folder} / kFile;
  // Never closed: LibTorch does not survive being unloaded.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto* entry = library != nullptr ? dlsym(library, "dxrun_torch_module") : nullptr;
  if (entry == nullptr) {
    throw std::runtime_error{fmt::format("cannot load the torch back end: {}", dlerror())};
  }
  const auto& module = *static_cast<const TorchModule*>(entry);
  if (module.source_hash() != build().source_hash) {
    throw std::runtime_error{path.string() + " is from another build than this program"};
  }
  return module;
}

const TorchModule& torch_module() {
  static const TorchModule& module = load_torch_module();
  return module;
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

std::unique_ptr<Evaluator> make_evaluator(Backend backend, const Models& models) {
  return backend == Backend::kLanes ? lanes::make_evaluator(models)
                                    : torch_module().make_evaluator(models);
}

std::size_t slots_of(Backend backend, const Models& /*models*/) {
  return backend == Backend::kLanes ? lanes::kernels_for(lanes::chosen_target()).lanes
                                    : kTorchSlots;
}

std::size_t group_size(Backend backend, const Models& /*models*/) {
  return backend == Backend::kLanes ? 1 : kTorchGroup;
}

std::unique_ptr<Learner> make_learner(Backend backend, const Graph& graph, double learning_rate) {
  // Only LibTorch's learner has dropout.
  const bool drops =
      std::ranges::any_of(graph.nodes(), [](const Node& n) { return n.dropout > 0; });
  return backend == Backend::kLanes && !drops ? lanes::make_learner(graph, learning_rate)
                                              : torch_module().make_learner(graph, learning_rate);
}

}  // namespace dxrun
