#include <algorithm>
#include <cmath>

#include "coverage/packing.hpp"
#include "coverage/point_set.hpp"
#include "coverage/surprise.hpp"

namespace dxrun {
namespace {

constexpr float kUnreached = std::numeric_limits<float>::infinity();
// A few ranks find each a2 when they first need it. Many would each repeat most of that work.
constexpr int kRanksToLookAhead = 16;

// DSA = |a - a1| / |a1 - a2|, where a1 is the trace of the same class nearest to a, and a2 that of
// any other class nearest to a1.
class DistanceSurprise final : public SurpriseGauge {
 public:
  DistanceSurprise(const Subject& subject, const Settings& settings)
      : SurpriseGauge{subject, settings} {
    std::ranges::stable_sort(neurons, std::greater{}, [&](std::size_t neuron) {
      return subject.profile->deviation(neuron);
    });
    while (classes_.size() < subject.profile->classes()) {
      const auto own = subject.profile->traces(neurons, classes_.size());
      classes_.emplace_back(own.values, neurons.size());
      to_other_class_.emplace_back(own.inputs, -1);
    }
    if (subject.crew.ranks >= kRanksToLookAhead) look_ahead(subject.crew);
  }

 private:
  float to_other_class(std::size_t own, std::size_t index) const {
    auto& across = to_other_class_[own][index];
    if (across >= 0) return across;
    const auto point = classes_[own].point(index);
    across = kUnreached;
    for (std::size_t other = 0; other < classes_.size(); ++other) {
      if (other != own)
        across = std::min(across, classes_[other].nearest(point, across).squared_distance);
    }
    return across;
  }

  void look_ahead(const Crew& crew) {
    const std::size_t parts = crew.ranks;
    const auto for_each_of = [&](std::size_t part, const auto& visit) {
      for (std::size_t own = 0; own < classes_.size(); ++own) {
        for (auto index = part; index < classes_[own].size(); index += parts) visit(own, index);
      }
    };
    const auto results = crew.share_out(parts, [&](std::size_t part) {
      std::vector<float> distances;
      for_each_of(part,
                  [&](auto own, auto index) { distances.push_back(to_other_class(own, index)); });
      std::string bytes;
      put_arrays(bytes, distances);
      return bytes;
    });
    for (std::size_t part = 0; std::string_view bytes : results) {
      std::vector<float> distances;
      take_arrays(bytes, distances);
      auto next = distances.begin();
      for_each_of(part++, [&](auto own, auto index) { to_other_class_[own][index] = *next++; });
    }
  }

  double surprise(std::span<const float> trace, std::size_t predicted,
                  std::vector<double>* gradient) const override {
    if (predicted >= classes_.size() || classes_[predicted].size() == 0) return kNoValue;
    const auto [index, squared] = classes_[predicted].nearest(trace, kUnreached);
    const auto nearest = classes_[predicted].point(index);
    const float across = to_other_class(predicted, index);
    if (across == 0 || across == kUnreached) return kNoValue;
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
