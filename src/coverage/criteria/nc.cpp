#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// Pei et al. 2017. A neuron is covered once any one input takes it strictly above the threshold.
class NeuronCoverage final : public Gauge {
 public:
  NeuronCoverage(const Subject& subject, double threshold, bool scaled)
      : layout_{subject.layout}, threshold_{threshold}, scaled_{scaled} {}

  std::size_t items() const override { return layout_.size(); }

  void observe(const Activations& activations, Observation& out) const override {
    out.items.resize(layout_.size());
    std::size_t count = 0;
    for (std::size_t index = 0; index < layout_.layers.size(); ++index) {
      const auto& layer = layout_.layers[index];
      for (auto neuron = layer.first, end = layer.end(); neuron < end; ++neuron) {
        const double value =
            scaled_ ? activations.scaled(index, neuron) : activations.values[neuron];
        // No branch, since about half of the neurons are on.
        out.items[count] = neuron;
        count += static_cast<std::size_t>(value > threshold_);
      }
    }
    out.items.resize(count);
  }

  // A scaled threshold is taken at the layer's present range.
  std::vector<Demand> demands(std::size_t item, const Activations& now) const override {
    const auto [low, high] = now.extents[layout_.layer_of(item)];
    return {{item, 1, scaled_ ? low + (threshold_ * (high - low)) : threshold_}};
  }

  // The raw value, as published, although raising it need not raise the scaled one.
  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    return push(item, 1, now, terms);
  }

 private:
  NeuronLayout layout_;
  double threshold_;
  bool scaled_;
};

}  // namespace

std::unique_ptr<Criterion> make_nc(Options& options, const Layouts& /*layouts*/) {
  const double threshold = options.number("threshold", 0, kAnyNumber, "what a neuron must exceed");
  const bool scaled =
      options.flag("scaled", true, "scale each layer to [0, 1] for each input, as DeepXplore does");
  if (scaled) options.require("threshold", threshold, kUnitInterval);
  return gauged_by<NeuronCoverage>({.linear = true, .items_are_neurons = true}, threshold, scaled);
}

}  // namespace dxrun
