#include <cmath>
#include <map>

#include "coverage/criterion.hpp"

namespace dxrun {
namespace {

// Vekariya et al. 2025: the mean, over a suite's true classes, of the mean distance to the centroid
// of the profiled inputs of that class which the model gets right.
class ClassDispersion final : public Suite {
 public:
  ClassDispersion(const Subject& subject, const LayerChoice& layers) {
    Centroids made{layers.neurons(subject.layout)};
    const auto width = made.neurons.size();
    for (std::size_t own = 0; own < subject.profile->classes(); ++own) {
      const auto traces = subject.profile->traces(made.neurons, own, /*only_right=*/true);
      auto& centroid = made.by_class.emplace_back(traces.empty() ? 0 : width);
      for (std::size_t i = 0; i < traces.size(); ++i)
        centroid[i % width] += traces[i] * ratio(width, traces.size());
    }
    centroids_ = std::make_shared<const Centroids>(std::move(made));
  }

  std::unique_ptr<Suite> branch() const override {
    return std::make_unique<ClassDispersion>(*this);
  }

  // The record is the class and the distance. It is empty where the class has no centroid.
  void observe(const Activations& activations, Observation& out) const override {
    if (const auto offset = offset_of(activations); !offset.empty()) {
      const double most = std::numeric_limits<float>::max();
      out.record = {static_cast<float>(class_of(activations)),
                    static_cast<float>(std::min(length_of(offset), most))};
    }
  }

  void add(const Observation& observation) override {
    if (observation.record.empty()) return;
    auto& [sum, count] = distances_[observation.record[0]];
    sum += observation.record[1];
    ++count;
  }

  Score score() const override {
    Score score;
    for (const auto& [own, distances] : distances_)
      score.covered += distances.first / distances.second / static_cast<double>(distances_.size());
    return score;
  }

  std::size_t bytes() const override { return distances_.size() * 64; }

  double steer(const Goal& /*goal*/, const Activations& now, NeuronTerms& terms) const override {
    const auto offset = offset_of(now);
    const double distance = length_of(offset);
    for (std::size_t i = 0; distance > 0 && i < offset.size(); ++i)
      terms.push_back({centroids_->neurons[i], static_cast<float>(offset[i] / distance)});
    return distance;
  }

 private:
  struct Centroids {
    std::vector<std::size_t> neurons;
    std::vector<std::vector<double>> by_class;  // empty where the profile has no such input
  };

  static std::size_t class_of(const Activations& activations) {
    return activations.label >= 0 ? activations.label : activations.predicted;
  }
  static double length_of(const std::vector<double>& offset) {
    return std::sqrt(std::inner_product(offset.begin(), offset.end(), offset.begin(), 0.0));
  }

  std::vector<double> offset_of(const Activations& activations) const {
    const auto& [neurons, by_class] = *centroids_;
    if (class_of(activations) >= by_class.size()) return {};
    auto offset = by_class[class_of(activations)];
    for (std::size_t i = 0; i < offset.size(); ++i)
      offset[i] = activations.values[neurons[i]] - offset[i];
    return offset;
  }

  std::shared_ptr<const Centroids> centroids_;
  std::map<float, std::pair<double, double>> distances_;  // by class, their sum and their number
};

}  // namespace

std::unique_ptr<Criterion> make_lscd(Options& options, const Layouts& layouts) {
  const auto layers = LayerChoice::read(options, "last_hidden", layouts);
  return criterion_of<ClassDispersion>({.kind = Traits::Kind::kCount,
                                        .profiled = true,
                                        .traced = layers,
                                        .layered = false,
                                        .goals_add_up = false,
                                        .per_input = true,
                                        .unit_goals = true},
                                       layers);
}

}  // namespace dxrun
