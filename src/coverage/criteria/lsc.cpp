#include <algorithm>
#include <cmath>
#include <numbers>

#include "coverage/point_set.hpp"
#include "coverage/surprise.hpp"

namespace dxrun {
namespace {

// LSA: minus the log of a Gaussian kernel density over the class's traces, whose kernel has the
// class's covariance times Scott's factor squared.
class LikelihoodSurprise final : public SurpriseGauge {
 public:
  LikelihoodSurprise(const Subject& subject, const Settings& settings,
                     ClassWhitenings::Settings pooling)
      : SurpriseGauge{subject, settings}, whitenings_{subject, neurons, pooling, &centres_} {}

  std::string remark() const override { return whitenings_.remark(); }

 private:
  double surprise(std::span<const float> trace, std::size_t predicted,
                  std::vector<double>* gradient) const override {
    constexpr double kNegligible = -30;  // a kernel's log, relative to the nearest one's
    const auto* whitening = whitenings_[whitenings_.pool_of(predicted)];
    if (whitening == nullptr) return kNoValue;
    const auto& centres = centres_[whitenings_.pool_of(predicted)];
    const auto count = static_cast<double>(centres.size());
    const auto axes = static_cast<double>(whitening->axes());
    const double variance = std::pow(count, -2 / (axes + 4));

    auto z = whitening->apply(trace);
    const auto distances = centres.squared_distances(std::vector<float>{z.begin(), z.end()});
    const double least = std::ranges::min(distances);
    if (std::isinf(least)) return least;
    double total = 0;
    std::vector<double> pull(z.size());
    for (std::size_t i = 0; i < distances.size(); ++i) {
      if (least - distances[i] < 2 * variance * kNegligible) continue;
      const double weight = std::exp((least - distances[i]) / (2 * variance));
      total += weight;
      if (gradient == nullptr) continue;
      for (std::size_t axis = 0; const float at : centres.point(i)) pull[axis++] += weight * at;
    }
    if (gradient != nullptr) {
      for (std::size_t axis = 0; axis < z.size(); ++axis)
        z[axis] = (z[axis] - (pull[axis] / total)) / variance;
      *gradient = whitening->pull_back(z);
    }
    return (least / (2 * variance)) - std::log(total / count) + whitening->log_determinant() +
           (axes / 2 * std::log(2 * std::numbers::pi * variance));
  }

  std::vector<PointSet> centres_;  // whitened, by pool
  ClassWhitenings whitenings_;
};

}  // namespace

std::unique_ptr<Criterion> make_lsc(Options& options, const Layouts& layouts) {
  const auto settings = SurpriseGauge::Settings::read(options, 2000, layouts);
  return gauged_by<LikelihoodSurprise>(
      settings.traits(), settings,
      ClassWhitenings::Settings::read(options, 1e-5, settings.layers, layouts));
}

}  // namespace dxrun
