#include <algorithm>
#include <cmath>

#include "coverage/point_set.hpp"
#include "coverage/surprise.hpp"

namespace dxrun {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// DSA = |a - a1| / |a1 - a2|, where a1 is the trace of the same class nearest to a, and a2 that of
// any other class nearest to a1.
class DistanceSurprise final : public SurpriseGauge {
 public:
  DistanceSurprise(const Subject& subject, const Settings& settings)
      : SurpriseGauge{subject, settings} {
    std::ranges::stable_sort(neurons, std::greater{}, [&](std::size_t neuron) {
      return subject.profile->deviation(neuron);
    });
    for (const auto& own : subject.profile->traces(neurons, true)) {
      classes_.emplace_back(own.values, neurons.size());
      to_other_class_.emplace_back(own.inputs, -1);
    }
  }

 private:
  double surprise(std::span<const float> trace, std::size_t predicted,
                  std::vector<double>* gradient) const override {
    if (predicted >= classes_.size() || classes_[predicted].size() == 0) return kNoValue;
    const auto [index, squared] = classes_[predicted].nearest(trace, kInfinity);
    const auto nearest = classes_[predicted].point(index);
    auto& across = to_other_class_[predicted][index];
    if (across < 0) {
      across = kInfinity;
      for (std::size_t other = 0; other < classes_.size(); ++other) {
        if (other != predicted)
          across = std::min(across, classes_[other].nearest(nearest, across).squared_distance);
      }
    }
    if (across == 0 || across == kInfinity) return kNoValue;
    if (gradient != nullptr && squared > 0) {
      const double scale = 1 / std::sqrt(double{squared} * across);
      for (std::size_t i = 0; i < trace.size(); ++i)
        (*gradient)[i] = (trace[i] - nearest[i]) * scale;
    }
    return std::sqrt(double{squared} / across);
  }

  std::vector<PointSet> classes_;
  mutable std::vector<std::vector<float>> to_other_class_;  // |a1 - a2|^2; negative until needed
};

}  // namespace

std::unique_ptr<Criterion> make_dsc(Options& options, const Layouts& layouts) {
  const auto settings = SurpriseGauge::Settings::read(options, 2, layouts);
  return gauged_by<DistanceSurprise>(settings.traits(), settings);
}

}  // namespace dxrun
