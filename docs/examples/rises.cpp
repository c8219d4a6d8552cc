#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// A neuron is covered once an input takes it into the top `share` of its training range.
class Rises final : public Gauge {
 public:
  Rises(const Subject& subject, double share) {
    for (std::size_t neuron = 0; neuron < subject.layout.size(); ++neuron) {
      const double high = subject.profile->high(neuron);
      bounds_.push_back(high - (share * (high - subject.profile->low(neuron))));
    }
  }

  std::size_t items() const override { return bounds_.size(); }

  void observe(const Activations& activations, Observation& out) const override {
    for (std::size_t neuron = 0; neuron < bounds_.size(); ++neuron) {
      if (activations.values[neuron] > bounds_[neuron]) out.items.push_back(neuron);
    }
  }

  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    terms.push_back({item, 1});  // the derivative of what is returned
    return now.values[item];
  }

 private:
  std::vector<double> bounds_;
};

}  // namespace

std::unique_ptr<Criterion> make_rises(Options& options, const Layouts& /*layouts*/) {
  const double share = options.number("share", 0.1, kUnitInterval, "of the training range");
  return gauged_by<Rises>({.profiled = true}, share);
}

}  // namespace dxrun
