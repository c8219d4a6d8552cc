#include <algorithm>

#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// Pei et al. 2017. A neuron is covered once any one input takes it strictly above the threshold.
class NeuronCoverage final : public Gauge {
 public:
  NeuronCoverage(const Subject& subject, double threshold, bool scaled, bool by_neurons)
      : layout_{subject.layout}, threshold_{threshold}, scaled_{scaled}, by_neurons_{by_neurons} {}

  std::size_t items() const override { return layout_.size(); }

  void observe(const Activations& activations, Observation& out) const override {
    out.items.resize(layout_.size());
    std::size_t count = 0;
    for (std::size_t index = 0; index < layout_.layers.size(); ++index) {
      const auto& layer = layout_.layers[index];
      const auto [low, high] = range_of(index, activations);
      for (auto neuron = layer.first, end = layer.end(); neuron < end; ++neuron) {
        const double raw = activations.values[neuron];
        const double value = scaled_ ? (raw - low) / (double{high} - low) : raw;
        // No branch, since about half of the neurons are on.
        out.items[count] = neuron;
        count += static_cast<std::size_t>(value > threshold_);
      }
    }
    out.items.resize(count);
  }

  // A scaled threshold is taken at the layer's present range.
  std::vector<LinearConstraint> linear_constraints(std::size_t item,
                                                   const Activations& now) const override {
    const auto [low, high] = range_of(layout_.layer_of(item), now);
    return {{item, 1, scaled_ ? low + (threshold_ * (high - low)) : threshold_}};
  }

  // The raw value, as published, although raising it need not raise the scaled one.
  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    return push(item, 1, now, terms);
  }

 private:
  Extent range_of(std::size_t layer, const Activations& now) const {
    if (!by_neurons_) return now.extents[layer];
    const auto [low, high] = std::ranges::minmax(now.of(layout_.layers[layer]));
    return {low, high};
  }

  NeuronLayout layout_;
  double threshold_;
  bool scaled_;
  bool by_neurons_;
};

}  // namespace

std::unique_ptr<Criterion> make_nc(Options& options, const Layouts& layouts) {
  const double threshold =
      options.number("threshold", 0.5, kAnyNumber, "what a neuron must exceed");
  const bool scaled =
      options.flag("scaled", true, "scale each layer to [0, 1] for each input, as DeepXplore does");
  const auto range = options.choice("range", "elements", {"elements", "neurons"},
                                    "of what a layer is scaled by; ADAPT takes neurons");
  if (!scaled) options.declare_idle("where nothing is scaled", "range");
  const auto has_spatial_layer = [](const NeuronLayout& layout) {
    return contains(layout.layers, NeuronLayer::Role::kSpatial, &NeuronLayer::role);
  };
  if (std::ranges::none_of(layouts, has_spatial_layer))
    options.declare_idle("where all layers are dense", "range");
  if (scaled) options.require("threshold", threshold, kUnitInterval);
  return gauged_by<NeuronCoverage>({.linear = true, .items_are_neurons = true}, threshold, scaled,
                                   range == "neurons");
}

}  // namespace dxrun
