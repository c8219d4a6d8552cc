#include "coverage/confidence.hpp"
#include "coverage/criterion.hpp"

namespace dxrun {
namespace {

// The sum over the inputs of 1 less the top probability: the number of errors that the model
// itself expects. It is the baseline for criteria that look inside the model.
class Doubt final : public Suite {
 public:
  explicit Doubt(const Subject& subject) : logits_{*subject.layout.logits()} {}

  std::unique_ptr<Suite> branch() const override { return std::make_unique<Doubt>(*this); }

  void observe(const Activations& activations, Observation& out) const override {
    out.record = {static_cast<float>(Confidence{activations.of(logits_)}.doubt())};
  }
  void add(const Observation& observation) override { sum_ += observation.record.front(); }

  Score score() const override { return {sum_}; }
  std::size_t bytes() const override { return sizeof(sum_); }

  double steer(const Goal& /*goal*/, const Activations& now, NeuronTerms& terms) const override {
    const Confidence confidence{now.of(logits_)};
    const auto& [probabilities, top] = confidence;
    for (std::size_t i = 0; i < probabilities.size(); ++i) {
      const double slope = probabilities[top] * (i == top ? -confidence.doubt() : probabilities[i]);
      terms.push_back({logits_.first + i, static_cast<float>(slope)});
    }
    return confidence.doubt();
  }

 private:
  NeuronLayer logits_;
  double sum_ = 0;
};

}  // namespace

std::unique_ptr<Criterion> make_doubt(Options& options, const Layouts& layouts) {
  require_logits(options, layouts);
  return criterion_of<Doubt>({.kind = Traits::Kind::kCount,
                              .layered = false,
                              .goals_add_up = false,
                              .needs_hidden_layers = false,
                              .always_grows = true});
}

}  // namespace dxrun
