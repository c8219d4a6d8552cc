#include <algorithm>

#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// MaXplore's Layer-SNACov: how many neurons one input takes above their training maximum, or above
// 0 if that is larger. A suite's score is the mean over its inputs.
class LayerSnac final : public Suite {
 public:
  explicit LayerSnac(const Subject& subject) : layout_{subject.layout} {
    const auto bound = [&](auto neuron) { return std::max(subject.profile->high(neuron), 0.0F); };
    bounds_ = std::make_shared<std::vector<float>>(to_vector(indices_below(layout_.size()), bound));
  }

  std::unique_ptr<Suite> branch() const override { return std::make_unique<LayerSnac>(*this); }

  // The record is each layer's count.
  void observe(const Activations& activations, Observation& out) const override {
    for (const auto& layer : layout_.layers) {
      auto& count = out.record.emplace_back(0);
      for (auto neuron = layer.first; neuron < layer.end(); ++neuron) {
        if (activations.values[neuron] > (*bounds_)[neuron]) ++count;
      }
    }
  }

  void add(const Observation& observation) override {
    ++inputs_;
    for (std::size_t layer = 0; layer < sums_.size(); ++layer)
      sums_[layer] += observation.record[layer];
  }

  std::vector<Score> by_layer() const override {
    std::vector<Score> scores;
    for (const auto& layer : layout_.layers)
      scores.push_back({sums_[scores.size()] / std::max(inputs_, 1.0), layer.size});
    return scores;
  }

  std::size_t bytes() const override { return std::span{sums_}.size_bytes(); }
  std::vector<LinearConstraint> linear_constraints(std::size_t item,
                                                   const Activations& /*now*/) const override {
    return {{item, 1, (*bounds_)[item]}};
  }
  std::optional<Goal> pick(const Activations& /*now*/, Rng& rng) const override {
    return Goal{rng.below(layout_.size())};
  }
  double steer(const Goal& goal, const Activations& now, NeuronTerms& terms) const override {
    return push(goal.item, 1, now, terms);
  }

 private:
  NeuronLayout layout_;
  std::shared_ptr<const std::vector<float>> bounds_;
  std::vector<double> sums_ = std::vector<double>(layout_.layers.size());
  double inputs_ = 0;
};

}  // namespace

std::unique_ptr<Criterion> make_layer_snac(Options& /*options*/, const Layouts& /*layouts*/) {
  return criterion_of<LayerSnac>(
      {.kind = Traits::Kind::kCount, .profiled = true, .per_input = true, .unit_goals = true});
}

}  // namespace dxrun
