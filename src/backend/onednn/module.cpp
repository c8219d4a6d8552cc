#include "backend/onednn/module.hpp"

#include <algorithm>
#include <deque>

#include "backend/onednn/library.hpp"
#include "backend/onednn/network.hpp"
#include "base/build.hpp"

namespace dxrun::onednn {
namespace {

class OnednnEvaluator final : public Evaluator {
 public:
  OnednnEvaluator(Models models, std::shared_ptr<Pool> pool)
      : models_{std::move(models)}, pool_{std::move(pool)} {
    use_one_thread();
    for (const auto& model : models_) networks_.emplace_back(model->graph, *pool_);
  }

  std::size_t slots() const override { return 1; }

  // Winograd's transforms round more than direct sums do.
  float float_noise() const override {
    const bool winograd = std::ranges::any_of(networks_, &Network::uses_winograd);
    return noise_among(models_, winograd ? 10 * kFloatNoise : kFloatNoise);
  }

  void forward(std::span<const std::span<const float>> inputs) override {
    if (inputs.empty() || inputs.front().empty()) return;
    for (auto& network : networks_) network.forward(inputs.front());
  }

  void forget() override {
    for (auto& network : networks_) network.forget();
  }

  void read(std::size_t /*slot*/, int model, TensorId tensor, std::span<float> values) override {
    networks_[model].read(tensor, values);
  }

  ChannelSummary summarise(std::size_t /*slot*/, int model, TensorId tensor, int channel) override {
    return networks_[model].summarise(tensor, channel);
  }

  void backward(std::span<const GradientRequest> requests) override {
    if (requests.empty() || requests.front().gradient.empty()) return;
    const auto [objective, gradient] = requests.front();
    std::ranges::fill(gradient, 0.0F);
    // The last model's tensors are the ones still in cache.
    for (auto model = std::ssize(networks_) - 1; model >= 0; --model) {
      std::vector<Term> terms{objective.begin(), objective.end()};
      std::erase_if(terms, [&](const Term& term) { return term.model != model; });
      if (!terms.empty()) networks_[model].add_gradient(terms, gradient);
    }
  }

 private:
  Models models_;
  std::shared_ptr<Pool> pool_;
  std::deque<Network> networks_;
};

EvaluatorFactory make_factory(Pool::Share share) {
  return [pool = std::make_shared<Pool>(share)](const Models& models) {
    return std::make_unique<OnednnEvaluator>(models, pool);
  };
}

}  // namespace
}  // namespace dxrun::onednn

extern "C" [[gnu::visibility("default")]] const dxrun::OnednnModule dxrun_onednn_module{
    [] { return dxrun::build().source_hash; }, dxrun::onednn::make_factory, dxrun::onednn::identity,
    dxrun::onednn::instruction_set};
