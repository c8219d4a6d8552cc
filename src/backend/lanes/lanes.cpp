#include "backend/lanes/lanes.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <hwy/base.h>

#include "backend/lanes/network.hpp"
#include "backend/lanes/transposer.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"

namespace dxrun::lanes {
namespace {

class LanesEvaluator final : public Evaluator {
 public:
  LanesEvaluator(Models models, const Kernels& kernels)
      : models_{std::move(models)},
        kernels_{kernels},
        shape_{models_.front()->graph[0].shape},
        input_{buffers_.permanent(shape_.size() * kernels.lanes)},
        gradient_{buffers_.permanent(shape_.size() * kernels.lanes).get()} {
    networks_.reserve(models_.size());
    for (const auto& model : models_)
      networks_.emplace_back(model->graph, kernels, input_, buffers_);
  }

  std::size_t slots() const override { return kernels_.lanes; }

  // On CIFAR-10's ResNets, Winograd's transforms move a gap between logits by up to 6e-5.
  float float_noise() const override {
    return noise_among(models_, winograd_ ? 10 * kFloatNoise : kFloatNoise);
  }

  void forward(std::span<const std::span<const float>> inputs) override {
    transposer_.into_lanes(inputs, input_.get());
    for (auto& network : networks_) network.forward();
  }

  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override {
    networks_[model].read(slot, tensor, values);
  }

  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override {
    return networks_[model].summarise(slot, tensor, channel);
  }

  void backward(std::span<const GradientRequest> requests) override {
    std::fill_n(gradient_, shape_.size() * slots(), 0.0F);
    // The last model's tensors are the ones still in cache.
    for (auto model = std::ssize(networks_) - 1; model >= 0; --model) {
      terms_.clear();
      for (std::size_t lane = 0; lane < requests.size(); ++lane) {
        for (const auto& term : requests[lane].objective) {
          if (term.model == model) terms_.push_back({lane, term});
        }
      }
      if (terms_.empty()) continue;
      if (const auto part = networks_[model].backward(terms_))
        kernels_.add(shape_.size(), gradient_, part.get(), gradient_);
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
  bool winograd_ = std::ranges::any_of(models_, [](const auto& model) {
    return !is_small_chain(model->graph) &&
           std::ranges::any_of(model->graph.nodes(), suits_winograd);
  });
  Buffers buffers_;
  Buffer input_;
  float* gradient_;
  std::vector<Network> networks_;
  std::vector<LaneTerm> terms_;
  std::vector<std::span<float>> gradients_;
};

}  // namespace

const Kernels& kernels_for(const std::string& target) {
  const auto found = std::ranges::find(available_kernels(), target, &Kernels::target);
  if (found == available_kernels().end())
    throw InputError{"DXRUN_SIMD={}: this CPU and build have {}", target, join(targets(), ", ")};
  return *found;
}

std::vector<std::string> targets() { return to_vector(available_kernels(), &Kernels::target); }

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
