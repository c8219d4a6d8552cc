#include <algorithm>

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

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
      squared_gradients_[i].mul_(kRho).addcmul_(gradient, gradient, 1 - kRho);
      const auto update = squared_updates_[i]
                              .add(kEpsilon)
                              .div_(squared_gradients_[i].add(kEpsilon))
                              .sqrt_()
                              .mul_(gradient);
      squared_updates_[i].mul_(kRho).addcmul_(update, update, 1 - kRho);
      parameters_[i].sub_(update, rate_);
    }
  }

 private:
  static constexpr double kRho = 0.95;
  static constexpr double kEpsilon = 1e-8;

  std::vector<at::Tensor> parameters_;
  double rate_;
  std::vector<at::Tensor> squared_gradients_;
  std::vector<at::Tensor> squared_updates_;
};

at::Tensor batch_loss(const Network& network, const Graph& graph, const Dataset& data,
                      std::span<const std::uint32_t> rows) {
  const auto shape = data.shape();
  const auto images = at::empty({std::ssize(rows), shape.height, shape.width, shape.channels});
  const auto labels = at::empty({std::ssize(rows)}, at::kLong);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    data.read(rows[i], {images.data_ptr<float>() + (i * shape.size()), shape.size()});
    labels.data_ptr<std::int64_t>()[i] = data.label(rows[i]);
  }
  return at::cross_entropy_loss(network.run(images)[graph.scores()].flatten(1), labels);
}

}  // namespace

void train_with_torch(Graph& graph, const Dataset& data, const Recipe& recipe, Rng order,
                      const TrainingObserver& observer) {
  const Network network{graph};
  Adadelta optimiser{network.parameters(), recipe.learning_rate};
  const auto weights = [&]() -> const Graph& {
    network.copy_weights_to(graph);
    return graph;
  };
  TrainingProgress progress;
  for (bool go_on = true; go_on && progress.epochs < recipe.epochs;) {
    const auto shuffled = order.stream(progress.epochs).sample(data.size(), data.size());
    for (std::span rest{shuffled}; go_on && !rest.empty();) {
      const auto batch = rest.first(std::min(recipe.batch_size, rest.size()));
      rest = rest.subspan(batch.size());
      optimiser.minimise(batch_loss(network, graph, data, batch));
      ++progress.batches;
      progress.ends_epoch = rest.empty();
      if (progress.ends_epoch) ++progress.epochs;
      go_on = !observer || observer(progress, weights);
    }
  }
  weights();
}

}  // namespace dxrun
