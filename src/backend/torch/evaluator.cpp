#include <algorithm>
#include <map>
#include <numeric>

#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>

#include "backend/torch/device.hpp"
#include "backend/torch/memory.hpp"
#include "backend/torch/module.hpp"
#include "backend/torch/network.hpp"

namespace dxrun {
namespace {

using TensorKey = std::pair<int, TensorId>;

class TorchEvaluator final : public Evaluator {
 public:
  TorchEvaluator(Models models, std::size_t slots)
      : models_{std::move(models)}, slots_{static_cast<std::int64_t>(slots)} {
    for (const auto& model : models_) networks_.emplace_back(model->graph);
  }

  std::size_t slots() const override { return slots_; }
  float float_noise() const override { return noise_among(models_); }

  void forget() override {
    plain_.clear();
    summaries_.clear();
    tensors_.clear();
  }

  void forward(std::span<const std::span<const float>> inputs) override {
    forget();
    const auto shape = models_.front()->graph[0].shape;
    input_ = at::zeros({slots_, shape.height, shape.width, shape.channels});
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      std::ranges::copy(inputs[slot], input_.data_ptr<float>() + (slot * shape.size()));
    }
    input_ = input_.to(torch_device()).requires_grad_();
    for (const auto& network : networks_) tensors_.push_back(network.run(input_));
  }

  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override {
    auto& plain = plain_[{model, tensor}];
    if (!plain.defined()) plain = values_of({model, tensor}).cpu().contiguous();
    std::copy_n(plain.const_data_ptr<float>() + (slot * values.size()), values.size(),
                values.begin());
  }

  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override {
    auto& summary = summaries_[{model, tensor}];
    if (!summary.defined()) {
      const auto values = values_of({model, tensor}).unsqueeze(2);
      Dims places(values.dim() - 2);
      std::iota(places.begin(), places.end(), 2);
      const auto low = values.amin(places);
      const auto high = values.amax(places);
      summary = at::stack({values.mean(places).clamp(low, high), low, high}, 2).cpu().contiguous();
    }
    const float* at = summary.const_data_ptr<float>() + (((slot * summary.size(1)) + channel) * 3);
    return {at[0], at[1], at[2]};
  }

  void backward(std::span<const GradientRequest> requests) override {
    std::vector<at::Tensor> outputs;
    std::vector<at::Tensor> weights;
    for (const auto& [key, seed] : seeds_of(requests)) {
      outputs.push_back(tensor_of(key));
      weights.push_back(seed.to(torch_device()));
    }
    at::Tensor gradient;
    if (!outputs.empty())
      gradient = torch::autograd::grad(outputs, {input_}, weights, /*retain_graph=*/true)[0];
    gradient = gradient.defined() ? gradient.cpu().contiguous() : at::zeros(input_.sizes());
    for (std::size_t slot = 0; slot < requests.size(); ++slot) {
      const auto out = requests[slot].gradient;
      std::copy_n(gradient.const_data_ptr<float>() + (slot * out.size()), out.size(), out.begin());
    }
  }

 private:
  const Node& node_of(TensorKey key) const { return models_[key.first]->graph[key.second]; }
  const at::Tensor& tensor_of(TensorKey key) const { return tensors_[key.first][key.second]; }
  at::Tensor values_of(TensorKey key) const {
    const auto values = channels_first(
        node_of(key), networks_[key.first].values_of(key.second, tensors_[key.first]));
    auto dims = values.sizes().vec();
    dims.front() = slots_;  // a constant is held once
    return values.expand(dims);
  }

  // The objective's gradient by each tensor that it names, laid out like that tensor.
  std::map<TensorKey, at::Tensor> seeds_of(std::span<const GradientRequest> requests) const {
    std::map<TensorKey, at::Tensor> seeds;
    std::map<TensorKey, at::Tensor> views;
    for (std::size_t slot = 0; slot < requests.size(); ++slot) {
      for (const auto& term : requests[slot].objective) {
        const TensorKey key{term.model, term.tensor};
        const auto& tensor = tensor_of(key);
        if (!tensor.requires_grad()) continue;
        auto& view = views[key];
        if (!view.defined()) {
          seeds[key] = at::zeros_like(tensor, tensor.options().device(at::kCPU));
          view = channels_first(node_of(key), seeds[key]);
        }
        const auto shape = node_of(key).shape;
        const std::size_t count = term.element ? 1 : shape.area();
        const auto first = (slot * shape.size()) + (term.index * count);
        auto* values = view.data_ptr<float>();
        for (auto i = first; i < first + count; ++i)
          values[strided_offset(static_cast<std::int64_t>(i), view.sizes(), view.strides())] +=
              term.weight / static_cast<float>(count);
      }
    }
    return seeds;
  }

  MemoryPool pool_;
  Models models_;
  std::int64_t slots_;
  std::vector<Network> networks_;
  at::Tensor input_;
  std::vector<std::vector<at::Tensor>> tensors_;
  std::map<TensorKey, at::Tensor> plain_;
  std::map<TensorKey, at::Tensor> summaries_;
};

}  // namespace

std::unique_ptr<Evaluator> make_torch_evaluator(const Models& models, std::size_t slots) {
  return std::make_unique<TorchEvaluator>(models, slots);
}

}  // namespace dxrun
