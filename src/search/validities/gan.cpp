#include "search/noise.hpp"
#include "search/validities/scorer.hpp"

namespace dxrun {
namespace {

Batch sigmoid(const Batch& logits) { return (1 + (-logits.array().max(-30)).exp()).inverse(); }

// MaXplore's proposal: an input is strange where a GAN's discriminator takes it for a forgery.
class Gan final : public Scorer {
 public:
  using Scorer::Scorer;

 private:
  static constexpr int kHidden = 96;

  Perceptron untrained() const override { return {{width, kHidden, 1}, Rng{4}}; }

  // Goodfellow et al. 2014, with the generator's loss that does not saturate.
  void train(Perceptron& critic, const Batches& next) const override {
    constexpr int kLatent = 32;
    constexpr float kRate = 5e-4F;
    Perceptron forger{{kLatent, kHidden, width}, Rng{5}};
    Rng rng{6};
    while (const auto real = next()) {
      Batch latent(kLatent, real->cols());
      draw_noise(rng, std::span(latent.data(), latent.size()));
      const auto forging = forger.forward(std::move(latent));
      const Batch forged = standardised ? forging.back() : sigmoid(forging.back());
      const auto on_forged = critic.forward(forged);
      Batch toward_real = critic.backward(on_forged, sigmoid(on_forged.back()).array() - 1);
      if (!standardised) toward_real.array() *= forged.array() * (1 - forged.array());
      forger.learn(forging, std::move(toward_real), kRate);

      Batch both(width, 2 * real->cols());
      both << *real, forged;
      const auto judging = critic.forward(std::move(both));
      Batch error = sigmoid(judging.back());
      error.leftCols(real->cols()).array() -= 1;
      critic.learn(judging, std::move(error), kRate);
    }
  }

  // Minus the log of the probability that it is real.
  float raw_score(const Perceptron& critic, const Batch& input, Batch* gradient) const override {
    const auto trace = critic.forward(input);
    const float logit = trace.back()(0, 0);
    if (gradient != nullptr) *gradient = critic.backward(trace, sigmoid(trace.back()).array() - 1);
    return std::max(-logit, 0.0F) + std::log1p(std::exp(-std::abs(logit)));
  }
};

}  // namespace

std::unique_ptr<Validity> make_gan(Options& options, const InputSpace& space) {
  return std::make_unique<Gan>(options, space);
}

}  // namespace dxrun
