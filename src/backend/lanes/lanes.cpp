#include "backend/lanes/lanes.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <hwy/base.h>

#include "backend/lanes/chain.hpp"
#include "backend/lanes/plain.hpp"
#include "backend/lanes/transposer.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace dxrun::lanes {
namespace {

// Past these, a vector's worth of tensors or the weights leave the caches, and LibTorch's blocked
// matrix products do better.
constexpr std::size_t kMostActivations = 1 << 18;
constexpr std::size_t kMostParameters = 1 << 22;

// A chain's tensors lie in memory as they are read, channels first.
bool fits_chain(const Graph& graph, TensorId id) {
  const auto& node = graph[id];
  if (node.operands != std::vector{id - 1} || node.dims.empty() ||
      (node.shape.channels > 1 && elements_of(std::span{node.dims}.first(node.channel_axis)) > 1)) {
    return false;
  }
  const auto& source = graph[node.input()];
  const auto usual = [](Axis axis) {
    return axis.dilation == 1 && std::max(axis.pad_before, axis.pad_after) < axis.size;
  };
  switch (node.op) {
    case Op::kConv:
    case Op::kMaxPool:
    case Op::kAveragePool:
      return (node.op != Op::kConv || node.as<Convolution>().groups == 1) &&
             node.dims.front() == 1 && source.channel_axis == 1 && usual(node.window().rows) &&
             usual(node.window().columns);
    case Op::kDense:
      return node.shape.area() == 1 && source.shape.area() == 1;
    case Op::kSoftmax:
      return node.dims[node.as<Softmax>().axis] == elements_of(node.dims);
    default:
      return node.op == Op::kDivide || node.op == Op::kRelu || node.is_view() || is_plain(node);
  }
}

class LanesEvaluator final : public Evaluator {
 public:
  LanesEvaluator(Models models, const Kernels& kernels)
      : models_{std::move(models)},
        kernels_{kernels},
        shape_{models_.front()->graph[0].shape},
        input_{arena_.allocate(shape_.size() * kernels.lanes)},
        gradient_{arena_.allocate(shape_.size() * kernels.lanes)} {
    std::size_t scratch = 0;
    chains_.reserve(models_.size());
    for (const auto& model : models_) {
      scratch = std::max(
          scratch, chains_.emplace_back(model->graph, kernels, input_, arena_).scratch_size());
    }
    scratch_ = {arena_, scratch};
  }

  std::size_t slots() const override { return kernels_.lanes; }

  void forward(std::span<const std::span<const float>> inputs) override {
    transposer_.into_lanes(inputs, input_);
    for (auto& chain : chains_) chain.forward();
  }

  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override {
    chains_[model].read(slot, tensor, values);
  }

  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override {
    return chains_[model].summarise(slot, tensor, channel);
  }

  void backward(std::span<const GradientRequest> requests) override {
    std::fill_n(gradient_, shape_.size() * slots(), 0.0F);
    // The last model's tensors are the ones still in cache.
    for (auto model = std::ssize(chains_) - 1; model >= 0; --model) {
      terms_.clear();
      for (std::size_t lane = 0; lane < requests.size(); ++lane) {
        for (const auto& term : requests[lane].objective) {
          if (term.model == model) terms_.push_back({lane, term});
        }
      }
      if (terms_.empty()) continue;
      kernels_.add(shape_.size(), chains_[model].backward(terms_, scratch_), gradient_);
    }
    gradients_.clear();
    for (const auto& request : requests) gradients_.push_back(request.gradient);
    transposer_.out_of_lanes(gradient_, gradients_);
  }

 private:
  Models models_;
  const Kernels& kernels_;
  Shape shape_;
  Transposer transposer_{shape_, kernels_.lanes};
  Arena arena_;
  float* input_;
  float* gradient_;
  std::vector<Chain> chains_;
  Scratch scratch_{arena_, 0};
  std::vector<LaneTerm> terms_;
  std::vector<std::span<float>> gradients_;
};

}  // namespace

const Kernels& kernels_for(const std::string& target) {
  const auto found = std::ranges::find(available_kernels(), target, &Kernels::target);
  if (found == available_kernels().end()) {
    throw InputError{
        fmt::format("DXRUN_SIMD={}: this CPU and build have {}", target, join(targets(), ", "))};
  }
  return *found;
}

std::string obstacle(const Graph& graph) {
  std::size_t activations = 0;
  for (const auto& node : graph.nodes()) activations += node.shape.size();
  if (activations > kMostActivations) {
    return fmt::format("its tensors hold {} values, over the limit of {}", activations,
                       kMostActivations);
  }
  if (graph.parameters() > kMostParameters) {
    return fmt::format("it has {} parameters, over the limit of {}", graph.parameters(),
                       kMostParameters);
  }
  for (TensorId id = 1; id <= graph.last(); ++id) {
    if (fits_chain(graph, id)) continue;
    return id <= graph.preprocessed()
               ? "it resizes its input"
               : fmt::format(
                     "at \"{}\" it is no chain of plain convolutions, pools and dense layers",
                     graph[id].name);
  }
  return "";
}

std::vector<std::string> targets() {
  std::vector<std::string> names;
  for (const auto& kernels : available_kernels()) names.push_back(kernels.target);
  return names;
}

std::string library_version() {
  return fmt::format("Highway {}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH);
}

std::string chosen_target() {
  return kernels_for(environment_variable("DXRUN_SIMD").value_or(targets().at(0))).target;
}

std::unique_ptr<Evaluator> make_evaluator(const Models& models, const std::string& target) {
  return std::make_unique<LanesEvaluator>(models, kernels_for(target));
}

}  // namespace dxrun::lanes
