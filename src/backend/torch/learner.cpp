#include <algorithm>

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/empty.h>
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
      const auto& gradient = gradients[i];
      squared_gradients_[i].mul_(kAdadeltaRho).addcmul_(gradient, gradient, 1 - kAdadeltaRho);
      const auto update = squared_updates_[i]
                              .add(kAdadeltaEpsilon)
                              .div_(squared_gradients_[i].add(kAdadeltaEpsilon))
                              .sqrt_()
                              .mul_(gradient);
      squared_updates_[i].mul_(kAdadeltaRho).addcmul_(update, update, 1 - kAdadeltaRho);
      parameters_[i].sub_(update, rate_);
    }
  }

 private:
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
    const auto labels = at::empty({std::ssize(rows)}, at::kLong);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      data.read(rows[i], {images.data_ptr<float>() + (i * shape.size()), shape.size()});
      labels.data_ptr<std::int64_t>()[i] = data.label(rows[i]);
    }
    const auto masks = Rng{batches_++}.stream(rows.front());
    optimiser_.minimise(at::cross_entropy_loss(
        network_.run(images.to(torch_device()), &masks)[graph_.scores()].flatten(1),
        labels.to(torch_device())));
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
