#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// A control that knows nothing of the model's behaviour. What it achieves is owed to chance, or to
// pushing any neuron at all.
class Placebo final : public Gauge {
 public:
  Placebo(const Subject& subject, double rate, std::uint64_t key)
      : neurons_{subject.layout.size()}, rate_{rate}, key_{key} {}

  // So many that an input seldom meets an item that is covered.
  std::size_t items() const override { return std::size_t{1} << 20U; }

  void observe(const Activations& activations, Observation& out) const override {
    auto rng = Rng{activations.input_hash}.stream(key_);
    if (rng.uniform(0, 1) < rate_) out.items.push_back(rng.below(items()));
  }

  std::optional<std::size_t> pick(const Bitmap& /*covered*/, const Activations& /*now*/,
                                  Rng& rng) const override {
    return Rng{rng.next()}.stream(key_).below(items());
  }

  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    return push(item % neurons_, 1, now, terms);
  }

 private:
  std::size_t neurons_;
  double rate_;
  std::uint64_t key_;
};

}  // namespace

std::unique_ptr<Criterion> make_placebo(Options& options, const Layouts& /*layouts*/) {
  const double rate =
      options.number("rate", 0.5, kUnitInterval, "the chance that an input covers an item");
  options.mark_idle(kWithMatchedRate, {"rate"});
  const std::uint64_t key =
      options.integer("key", 0, kNonNegative, "placebos with other keys are independent");
  return gauged_by<Placebo>(
      {.layered = false, .unit_goals = true, .hashes_input = true, .needs_hidden_layers = false},
      rate, key);
}

}  // namespace dxrun
