#include <cmath>

#include "coverage/criterion.hpp"
#include "coverage/geometry/kd_tree.hpp"

namespace dxrun {
namespace {

// Odena et al. 2019. A vector is kept if it is strictly farther than the threshold from all that
// were kept before it, so the count depends on the order of the inputs.
class NearestNeighbours final : public Suite {
 public:
  NearestNeighbours(const Subject& subject, double threshold, const LayerChoice& layers,
                    bool summed)
      : neurons_{layers.neurons(subject.layout)}, threshold_{threshold}, summed_{summed} {}
  explicit NearestNeighbours(const NearestNeighbours* parent)
      : neurons_{parent->neurons_},
        threshold_{parent->threshold_},
        summed_{parent->summed_},
        parent_{parent} {}

  std::unique_ptr<Suite> branch() const override {
    return std::make_unique<NearestNeighbours>(this);
  }

  void observe(const Activations& activations, Observation& out) const override {
    out.record = vector_of(activations);
  }

  void add(const Observation& observation) override {
    if (nearest(observation.record, threshold_).point.empty()) kept_.insert(observation.record);
  }

  Score score() const override {
    return {static_cast<double>(kept_.size()) +
            (parent_ != nullptr ? parent_->score().covered : 0)};
  }

  std::size_t bytes() const override {
    return kept_.size() * ((neurons_.size() * sizeof(float)) + 24);
  }

  // The distance to the nearest kept vector.
  double steer(const Goal& /*goal*/, const Activations& now, NeuronTerms& terms) const override {
    const auto vector = vector_of(now);
    const auto [squared, point] = nearest(vector, std::numeric_limits<double>::infinity());
    if (point.empty() || squared == 0) return 0;
    const double distance = std::sqrt(squared);
    for (std::size_t i = 0; i < neurons_.size(); ++i) {
      const auto axis = summed_ ? 0 : i;
      const double sign = summed_ && now.values[neurons_[i]] < 0 ? -1 : 1;
      terms.push_back({neurons_[i],
                       static_cast<float>(sign * (double{vector[axis]} - point[axis]) / distance)});
    }
    return distance;
  }

 private:
  std::vector<float> vector_of(const Activations& activations) const {
    auto vector = activations.of(neurons_);
    if (!summed_) return vector;
    float sum = 0;
    for (const float value : vector) sum += std::abs(value);
    return {sum};
  }

  KdTree::Nearest nearest(std::span<const float> vector, double within) const {
    KdTree::Nearest best{within * within};
    for (const auto* suite = this; suite != nullptr; suite = suite->parent_)
      suite->kept_.search(vector, best);
    return best;
  }

  std::vector<std::size_t> neurons_;
  double threshold_;
  bool summed_;
  const NearestNeighbours* parent_ = nullptr;
  KdTree kept_;
};

}  // namespace

std::unique_ptr<Criterion> make_nearest(Options& options, const Layouts& layouts) {
  const double threshold =
      options.number("threshold", 1, kNonNegative, "a Euclidean distance, not its square");
  const auto layers = LayerChoice::read(options, "logits", layouts);
  const bool summed =
      options.flag("summed", false, "the vector is one number, the sum of the magnitudes");
  return criterion_of<NearestNeighbours>({.kind = Traits::Kind::kCount,
                                          .layered = false,
                                          .goals_add_up = false,
                                          .unit_goals = !summed},
                                         threshold, layers, summed);
}

}  // namespace dxrun
