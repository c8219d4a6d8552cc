#include "coverage/criterion.hpp"

namespace dxrun {
namespace {

// Pei et al. 2017. A neuron is covered once any one input takes it strictly above the threshold.
class NeuronCoverage final : public Criterion {
 public:
  NeuronCoverage(double threshold, bool scaled) : threshold_{threshold}, scaled_{scaled} {}

  std::size_t items(const NeuronLayout& layout) const override { return layout.size(); }

  void observe(const NeuronLayout& layout, const Activations& activations,
               std::vector<std::size_t>& hit) const override {
    for (std::size_t index = 0; index < layout.layers.size(); ++index) {
      const auto& layer = layout.layers[index];
      const auto [low, high] = scaled_ ? activations.extents[index] : Extent{0, 1};
      if (low == high) continue;  // 0/0 in the authors' code, which compares as false
      for (auto neuron = layer.first; neuron < layer.first + layer.size; ++neuron) {
        const double value = (double{activations.values[neuron]} - low) / (double{high} - low);
        if (value > threshold_) hit.push_back(neuron);
      }
    }
  }

  // The raw value, as published, although raising it need not raise the scaled one.
  void steer(std::size_t item, std::vector<NeuronTerm>& terms) const override {
    terms.push_back({item, 1});
  }

 private:
  double threshold_;
  bool scaled_;
};

}  // namespace

std::unique_ptr<Criterion> make_nc(Options& options) {
  const double threshold = options.number("threshold", 0, kAnyNumber, "what a neuron must exceed");
  const bool scaled =
      options.flag("scaled", true, "scale each layer to [0, 1] for each input, as DeepXplore does");
  if (scaled) options.require("threshold", threshold, kUnitInterval);
  return std::make_unique<NeuronCoverage>(threshold, scaled);
}

}  // namespace dxrun
