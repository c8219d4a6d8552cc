// Stands in front of the module in torch/, which is loaded only when a graph is run or trained.
#include <algorithm>
#include <map>

#include <dlfcn.h>

#include "backend/backend.hpp"
#include "backend/text_evaluator.hpp"
#include "backend/torch/module.hpp"
#include "base/machine.hpp"
#include "base/module.hpp"
#include "data/catalogue/catalogue.hpp"
#include "model/onnx/binding.hpp"

namespace dxrun {
namespace {

// The wheel has no LibTorch of its own. It takes that of the Python package, if that is the release
// that its module was compiled for.
std::optional<fs::path> packaged_libtorch() {
  const auto version = find_in_python_packages("torch/version.py");
  const auto says = [&](std::string_view end) {
    return read_file(*version).find(
               fmt::format("__version__ = '{}{}", build().torch_version, end)) != std::string::npos;
  };
  if (!version || (!says("'") && !says("+"))) return std::nullopt;
  return version->parent_path() / "lib/libtorch.so";
}

const std::string& lack_of_libtorch() {
  static const auto kWhy =
      is_wheel() && !packaged_libtorch()
          ? fmt::format("it needs LibTorch {}, which `pip install 'dxrun[torch]'` brings",
                        build().torch_version)
          : "";
  return kWhy;
}

const TorchModule& torch_module() {
  static const auto module = [] {
    if (!lack_of_libtorch().empty()) throw InputError{lack_of_libtorch()};
    if (const auto library = is_wheel() ? packaged_libtorch() : std::nullopt)
      dlopen(library->c_str(), RTLD_NOW | RTLD_LOCAL);
    return load_module<TorchModule>("torch");
  }();
  return module;
}

bool on_gpu = false;

// LibTorch's bits change with the size of a batch, and in some versions with the place in it. So
// batches are padded to a size that the graphs alone decide: the least at which a pass's fixed
// costs are a small part of it, as far as memory allows. Costs are counted in multiply-adds.
std::size_t torch_slots(const Models& models) {
  constexpr std::size_t kUsualSlots = 32;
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
  while (slots < kUsualSlots && slots * work < kWorkPerFixedCost * fixed &&
         2 * slots * values <= most_values)
    slots *= 2;
  return slots;
}

class TorchBackend final : public Backend {
 public:
  explicit TorchBackend(std::optional<std::size_t> slots = {}) : slots_{slots} {}

  std::string name() const override { return "torch"; }
  std::string obstacle(const Model& model) const override {
    return model.graph.is_foreign() ? model.binding->unreadable : lack_of_libtorch();
  }

  // LibTorch picks its kernels by the processor that it finds.
  std::string identity() const override {
    return name() + " on " + device() + ", " + (on_gpu ? torch_module().gpu_name() : cpu_name()) +
           (slots_ ? ", in batches of " + std::to_string(*slots_) : "");
  }
  std::string training_identity(const Graph& /*graph*/) const override {
    return torch_backend().identity();
  }
  std::string device() const override { return on_gpu ? "cuda" : "cpu"; }

  std::size_t batch_size(const Models& models) const override {
    return take_tokens(models) ? 1 : slots_.value_or(torch_slots(models));
  }
  const Backend& with_batch_size(std::size_t slots) const override {
    static std::map<std::size_t, TorchBackend> by_size;
    return by_size.try_emplace(slots, slots).first->second;
  }
  bool is_batch_invariant() const override { return false; }
  // Each holds a copy of its models' weights.
  std::size_t evaluators_kept() const override { return 1; }

  std::unique_ptr<Evaluator> make_evaluator(const Models& models) const override {
    const auto make = [slots = batch_size(models)](const Models& own) {
      return torch_module().make_evaluator(own, slots);
    };
    return take_tokens(models) ? make_text_evaluator(models, make) : make(models);
  }
  std::unique_ptr<Learner> make_learner(const Graph& graph, double learning_rate) const override {
    return torch_module().make_learner(graph, learning_rate);
  }

 private:
  std::optional<std::size_t> slots_;
};

}  // namespace

const Backend& torch_backend() {
  static const TorchBackend kBackend;
  return kBackend;
}

void use_cuda(int local_rank) {
  if (const auto obstacle = torch_module().use_gpu(local_rank); !obstacle.empty())
    throw InputError{"--device cuda: " + obstacle};
  on_gpu = true;
}

}  // namespace dxrun
