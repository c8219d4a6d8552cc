#include <cmath>

#include "coverage/criterion.hpp"
#include "coverage/geometry/kd_tree.hpp"

namespace dxrun {
namespace {

// Yuan et al. 2023: TensorFuzz's rule for each layer on its own. A layer's vector is kept if its
// squared distance to all that were kept before it exceeds the threshold.
class ClusterCoverage final : public Suite {
 public:
  ClusterCoverage(const Subject& subject, double threshold)
      : layout_{std::make_shared<const NeuronLayout>(subject.layout)}, threshold_{threshold} {}
  explicit ClusterCoverage(const ClusterCoverage* parent)
      : layout_{parent->layout_}, threshold_{parent->threshold_}, parent_{parent} {}

  std::unique_ptr<Suite> branch() const override { return std::make_unique<ClusterCoverage>(this); }

  void observe(const Activations& activations, Observation& out) const override {
    out.record = activations.values;
  }

  void add(const Observation& observation) override {
    for (std::size_t index = 0; const auto& layer : layout_->layers) {
      const auto vector = std::span{observation.record}.subspan(layer.first, layer.size);
      if (nearest(index, vector, threshold_).point.empty()) kept_[index].insert(vector);
      ++index;
    }
  }

  std::vector<Score> by_layer() const override {
    auto scores = parent_ != nullptr ? parent_->by_layer() : std::vector<Score>(kept_.size());
    for (std::size_t index = 0; auto& score : scores)
      score.covered += static_cast<double>(kept_[index++].size());
    return scores;
  }

  std::size_t bytes() const override {
    std::size_t total = 0;
    for (std::size_t index = 0; const auto& layer : layout_->layers)
      total += kept_[index++].size() * ((layer.size * sizeof(float)) + 24);
    return total;
  }

  std::optional<Goal> pick(const Activations& /*now*/, Rng& rng) const override {
    return Goal{rng.below(kept_.size())};
  }

  // The distance to the nearest kept vector of the goal's layer.
  double steer(const Goal& goal, const Activations& now, NeuronTerms& terms) const override {
    const auto& layer = layout_->layers[goal.item];
    const auto vector = now.of(layer);
    const auto [squared, point] =
        nearest(goal.item, vector, std::numeric_limits<double>::infinity());
    if (point.empty() || squared == 0) return 0;
    const double distance = std::sqrt(squared);
    for (std::size_t i = 0; i < layer.size; ++i)
      terms.push_back(
          {layer.first + i, static_cast<float>((double{vector[i]} - point[i]) / distance)});
    return distance;
  }

 private:
  KdTree::Nearest nearest(std::size_t layer, std::span<const float> vector, double squared) const {
    KdTree::Nearest best{squared};
    for (const auto* suite = this; suite != nullptr; suite = suite->parent_)
      suite->kept_[layer].search(vector, best);
    return best;
  }

  std::shared_ptr<const NeuronLayout> layout_;
  double threshold_;
  const ClusterCoverage* parent_ = nullptr;
  std::vector<KdTree> kept_ = std::vector<KdTree>(layout_->layers.size());
};

}  // namespace

std::unique_ptr<Criterion> make_cc(Options& options, const Layouts& /*layouts*/) {
  const double threshold = options.number("threshold", 10, kNonNegative, "a squared distance");
  return criterion_of<ClusterCoverage>({.kind = Traits::Kind::kCount, .unit_goals = true},
                                       threshold);
}

}  // namespace dxrun
