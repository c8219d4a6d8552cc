#include "search/validities/scorer.hpp"

namespace dxrun {
namespace {

// An input is strange where a network with a narrow middle cannot draw it again.
class Autoencoder final : public Scorer {
 public:
  using Scorer::Scorer;

 private:
  Perceptron untrained() const override {
    constexpr int kHidden = 96;
    return {{width, kHidden, std::clamp(width / 4, 1, 24), kHidden, width}, Rng{3}};
  }

  void train(Perceptron& network, const Batches& next) const override {
    while (auto batch = next()) {
      const auto trace = network.forward(std::move(*batch));
      network.learn(trace, trace.back() - trace.front(), 2e-3F);
    }
  }

  // An image's error is taken over its own contrast, since a blank one is easy to draw.
  float raw_score(const Perceptron& network, const Batch& input, Batch* gradient) const override {
    const auto trace = network.forward(input);
    const Batch error = trace.back() - input;
    const Batch offset =
        standardised ? Batch::Zero(width, 1).eval() : Batch{input.array() - input.mean()};
    const float contrast =
        offset.squaredNorm() + (static_cast<float>(width) * (standardised ? 1 : 1e-6F));
    const float score = error.squaredNorm() / contrast;
    if (gradient != nullptr)
      *gradient = 2 / contrast * (network.backward(trace, error) - error - (score * offset));
    return score;
  }
};

}  // namespace

std::unique_ptr<Validity> make_autoencoder(Options& options, const InputSpace& space) {
  return std::make_unique<Autoencoder>(options, space);
}

}  // namespace dxrun
