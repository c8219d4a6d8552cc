#include <algorithm>
#include <map>

#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>

#include "backend/torch/device.hpp"
#include "backend/torch/module.hpp"
#include "backend/torch/network.hpp"

namespace dxrun {
namespace {

using TensorKey = std::pair<int, TensorId>;

class TorchEvaluator final : public Evaluator {
 public:
  explicit TorchEvaluator(Models models) : models_{std::move(models)}, tensors_(models_.size()) {
    for (const auto& model : models_) networks_.emplace_back(model->graph);
  }

  std::size_t slots() const override { return kTorchSlots; }

  void forward(std::span<const std::span<const float>> inputs) override {
    const auto shape = models_.front()->graph[0].shape;
    input_ = at::zeros({kTorchSlots, shape.height, shape.width, shape.channels});
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      std::ranges::copy(inputs[slot], input_.data_ptr<float>() + (slot * shape.size()));
    }
    input_ = input_.to(torch_device()).requires_grad_();
    for (std::size_t model = 0; model < models_.size(); ++model) {
      tensors_[model] = networks_[model].run(input_);
    }
    plain_.clear();
    summaries_.clear();
  }

  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override {
    std::copy_n(plain({model, tensor}).const_data_ptr<float>() + (slot * values.size()),
                values.size(), values.begin());
  }

  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override {
    const auto channels = shape_of({model, tensor}).channels;
    auto& summary = summaries_[{model, tensor}];
    if (!summary.defined()) {
      const auto values =
          tensors_[model][tensor].detach().contiguous().view({kTorchSlots, channels, -1});
      const auto low = values.amin(2);
      const auto high = values.amax(2);
      summary = at::stack({values.mean(2).clamp(low, high), low, high}, 2).cpu();
    }
    const float* at = summary.const_data_ptr<float>() + (((slot * channels) + channel) * 3);
    return {at[0], at[1], at[2]};
  }

  void backward(std::span<const GradientRequest> requests) override {
    std::map<TensorKey, at::Tensor> seeds;
    for (std::size_t slot = 0; slot < requests.size(); ++slot) {
      for (const auto& term : requests[slot].objective) {
        const TensorKey key{term.model, term.tensor};
        auto& seed = seeds[key];
        if (!seed.defined()) seed = at::zeros(tensors_[term.model][term.tensor].sizes());
        const auto shape = shape_of(key);
        const std::size_t count = term.element ? 1 : shape.area();
        float* first = seed.data_ptr<float>() + (slot * shape.size()) + (term.index * count);
        for (auto& value : std::span{first, count})
          value += term.weight / static_cast<float>(count);
      }
    }
    std::vector<at::Tensor> outputs;
    std::vector<at::Tensor> weights;
    for (const auto& [key, seed] : seeds) {
      outputs.push_back(tensors_[key.first][key.second]);
      weights.push_back(seed.to(torch_device()));
    }
    const auto gradient =
        seeds.empty() ? at::zeros(input_.sizes())
                      : torch::autograd::grad(outputs, {input_}, weights, /*retain_graph=*/true)[0]
                            .cpu()
                            .contiguous();
    for (std::size_t slot = 0; slot < requests.size(); ++slot) {
      const auto out = requests[slot].gradient;
      std::copy_n(gradient.const_data_ptr<float>() + (slot * out.size()), out.size(), out.begin());
    }
  }

 private:
  Shape shape_of(TensorKey key) const { return models_[key.first]->graph[key.second].shape; }

  const at::Tensor& plain(TensorKey key) {
    auto& tensor = plain_[key];
    if (!tensor.defined()) tensor = tensors_[key.first][key.second].detach().cpu().contiguous();
    return tensor;
  }

  Models models_;
  std::vector<Network> networks_;
  at::Tensor input_;
  std::vector<std::vector<at::Tensor>> tensors_;
  std::map<TensorKey, at::Tensor> plain_;
  std::map<TensorKey, at::Tensor> summaries_;
};

}  // namespace

std::unique_ptr<Evaluator> make_torch_evaluator(const Models& models) {
  return std::make_unique<TorchEvaluator>(models);
}

}  // namespace dxrun
