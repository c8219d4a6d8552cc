#include <algorithm>

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include "backend/torch/device.hpp"
#include "backend/torch/module.hpp"
#include "backend/torch/network.hpp"

namespace dxrun {
namespace {

// Zeiler 2012, Algorithm 1. LibTorch's C++ interface has no Adadelta.
class Adadelta {
 public:
  Adadelta(std::vector<at::Tensor> parameters, double rate)
      : parameters_{std::move(parameters)}, rate_{rate} {
    for (auto& parameter : parameters_) {
      squared_gradients_.push_back(at::zeros_like(parameter));
      squared_updates_.push_back(at::zeros_like(parameter));
      parameter.requires_grad_();
    }
  }

  void minimise(const at::Tensor& loss) {
    const auto gradients = torch::autograd::grad({loss}, parameters_);
    const c10::NoGradGuard no_grad;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const auto rows = parameters_[i].size(0);
      const auto step = std::max<std::int64_t>(kMostAtOnce * rows / parameters_[i].numel(), 1);
      for (std::int64_t row = 0; row < rows; row += step) {
        const auto part = [&](const at::Tensor& all) { return all.slice(0, row, row + step); };
        update(part(parameters_[i]), part(gradients[i]), part(squared_gradients_[i]),
               part(squared_updates_[i]));
      }
    }
  }

 private:
  static constexpr std::int64_t kMostAtOnce = 1 << 20;  // weights; it bounds the temporaries

  void update(const at::Tensor& weights, const at::Tensor& gradient,
              const at::Tensor& squared_gradient, const at::Tensor& squared_update) const {
    squared_gradient.mul_(kAdadeltaRho).addcmul_(gradient, gradient, 1 - kAdadeltaRho);
    const auto change = squared_update.add(kAdadeltaEpsilon)
                            .div_(squared_gradient.add(kAdadeltaEpsilon))
                            .sqrt_()
                            .mul_(gradient);
    squared_update.mul_(kAdadeltaRho).addcmul_(change, change, 1 - kAdadeltaRho);
    weights.sub_(change, rate_);
  }

  std::vector<at::Tensor> parameters_;
  double rate_;
  std::vector<at::Tensor> squared_gradients_;
  std::vector<at::Tensor> squared_updates_;
};

class TorchLearner final : public Learner {
 public:
  TorchLearner(Graph graph, double rate)
      : graph_{std::move(graph)}, network_{graph_}, optimiser_{network_.parameters(), rate} {}

  void learn(const Dataset& data, std::span<const std::uint32_t> rows) override {
    const auto shape = data.shape();
    const auto images = at::empty({std::ssize(rows), shape.height, shape.width, shape.channels});
    const auto truths = at::empty({std::ssize(rows)});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      data.read(rows[i], {images.data_ptr<float>() + (i * shape.size()), shape.size()});
      truths.data_ptr<float>()[i] = static_cast<float>(data.value(rows[i]));
    }
    const auto masks = Rng{batches_++}.stream(rows.front());
    const auto tensors = network_.run(images.to(torch_device()), &masks);
    const auto wanted = truths.to(torch_device());
    optimiser_.minimise(
        !graph_.output().has_classes()
            ? at::mse_loss(tensors.back().flatten(), wanted)
            : at::cross_entropy_loss(tensors[graph_.scores()].flatten(1), wanted.to(at::kLong)));
  }

  const Graph& graph() override {
    network_.copy_weights_to(graph_);
    return graph_;
  }

 private:
  Graph graph_;
  Network network_;
  Adadelta optimiser_;
  std::uint64_t batches_ = 0;
};

}  // namespace

std::unique_ptr<Learner> make_torch_learner(const Graph& graph, double learning_rate) {
  return std::make_unique<TorchLearner>(graph, learning_rate);
}

}  // namespace dxrun
