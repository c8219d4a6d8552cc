#include "backend/lanes/lanes.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <hwy/base.h>

#include "backend/lanes/chain.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace dxrun::lanes {
namespace {

// Past these, a vector's worth of tensors or the weights leave the caches, and LibTorch's blocked
// matrix products do better.
constexpr std::size_t kMostActivations = 1 << 18;
constexpr std::size_t kMostParameters = 1 << 22;

class LanesEvaluator final : public Evaluator {
 public:
  LanesEvaluator(Models models, const Kernels& kernels)
      : models_{std::move(models)},
        kernels_{kernels},
        shape_{models_.front()->graph[0].shape},
        input_{shape_.size() * kernels.lanes},
        gradient_{shape_.size() * kernels.lanes},
        idle_(shape_.size()) {
    std::size_t scratch = 0;
    chains_.reserve(models_.size());
    for (const auto& model : models_) {
      chains_.emplace_back(model->graph, kernels, input_.data());
      scratch = std::max(scratch, chains_.back().scratch_size());
    }
    scratch_ = {Buffer{scratch}, Buffer{scratch}};
  }

  std::size_t slots() const override { return kernels_.lanes; }

  void forward(std::span<const std::span<const float>> inputs) override {
    std::vector<const float*> rows(slots(), idle_.data());
    for (std::size_t lane = 0; lane < inputs.size(); ++lane) {
      if (!inputs[lane].empty()) rows[lane] = inputs[lane].data();
    }
    float* to = input_.data();
    for_each_element([&](std::size_t element) {
      for (const float* row : rows) *to++ = row[element];
    });
    for (auto& chain : chains_) chain.forward();
  }

  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override {
    chains_[model].read(slot, tensor, values);
  }

  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override {
    return chains_[model].summarise(slot, tensor, channel);
  }

  void backward(std::span<const GradientRequest> requests) override {
    std::fill_n(gradient_.data(), shape_.size() * slots(), 0.0F);
    // The last model's tensors are the ones still in cache.
    for (auto model = std::ssize(chains_) - 1; model >= 0; --model) {
      terms_.clear();
      for (std::size_t lane = 0; lane < requests.size(); ++lane) {
        for (const auto& term : requests[lane].objective) {
          if (term.model == model) terms_.push_back({lane, term});
        }
      }
      if (terms_.empty()) continue;
      kernels_.add(shape_.size(), chains_[model].backward(terms_, scratch_), gradient_.data());
    }
    for (std::size_t lane = 0; lane < requests.size(); ++lane) {
      const auto out = requests[lane].gradient;
      if (out.empty()) continue;
      const float* from = gradient_.data() + lane;
      for_each_element([&, lanes = slots()](std::size_t element) {
        out[element] = *from;
        from += lanes;
      });
    }
  }

 private:
  // Visits an input's elements, whose channels are innermost, with the channels outermost.
  template <class Visit>
  void for_each_element(Visit visit) const {
    const std::size_t channels = shape_.channels;
    const std::size_t size = shape_.size();
    for (std::size_t channel = 0; channel < channels; ++channel) {
      for (std::size_t element = channel; element < size; element += channels) visit(element);
    }
  }

  Models models_;
  const Kernels& kernels_;
  Shape shape_;
  Buffer input_;
  Buffer gradient_;
  std::vector<float> idle_;
  std::vector<Chain> chains_;
  Scratch scratch_;
  std::vector<LaneTerm> terms_;
};

const Kernels& kernels_for(const std::string& target) {
  const auto found = std::ranges::find(available_kernels(), target, &Kernels::target);
  if (found == available_kernels().end()) {
    throw InputError{
        fmt::format("DXRUN_SIMD={}: this CPU and build have {}", target, join(targets(), ", "))};
  }
  return *found;
}

}  // namespace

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
