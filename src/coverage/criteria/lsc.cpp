#include <algorithm>
#include <cmath>
#include <numbers>

#include "coverage/geometry/point_set.hpp"
#include "coverage/surprise.hpp"

namespace dxrun {
namespace {

// LSA: minus the log of a Gaussian kernel density over the class's traces, whose kernel has the
// class's covariance times Scott's factor squared.
class LikelihoodSurprise final : public WhitenedSurprise {
 public:
  LikelihoodSurprise(const Subject& subject, const Settings& settings, Pooling pooling)
      : WhitenedSurprise{subject, settings, pooling} {
    fit_range(subject);
  }

 private:
  void answer_in_pool(const Whitening& whitening, const PointSet& centres,
                      std::span<Query> queries) const override {
    const auto count = static_cast<double>(centres.size());
    const auto axes = whitening.axes();
    const double variance = std::pow(count, -2 / static_cast<double>(axes + 4));
    const double constant =
        std::log(count) + whitening.log_determinant() +
        (static_cast<double>(axes) / 2 * std::log(2 * std::numbers::pi * variance));

    std::vector<float> points;
    for (std::size_t first = 0; first < queries.size(); first += PointSet::kQueriesInScan) {
      const auto part =
          queries.subspan(first, std::min(PointSet::kQueriesInScan, queries.size() - first));
      points.clear();
      for (const auto& query : part) {
        // So far out, the distance is infinite either way.
        for (const double z : whitening.apply(query.trace))
          points.push_back(static_cast<float>(std::clamp(z, -1e30, 1e30)));
      }
      centres.squared_distances(points, distances_);
      for (std::size_t i = 0; i < part.size(); ++i) {
        const auto own =
            std::span{distances_}.subspan(i * centres.padded_size(), centres.padded_size());
        const float least = least_of(own);
        part[i].surprise = least;
        if (std::isinf(least)) continue;
        const double total = weigh_by_kernel(own, least, static_cast<float>(0.5 / variance));
        part[i].surprise = (least / (2 * variance)) - std::log(total) + constant;
        if (!part[i].wants_gradient) continue;
        part[i].gradient = whitening.pull_back(
            slope(std::span{points}.subspan(i * axes, axes), centres, own, total * variance));
      }
    }
  }

  // The sum over the centres of weight (z - centre) / divisor.
  static std::vector<double> slope(std::span<const float> z, const PointSet& centres,
                                   std::span<const float> weights, double divisor) {
    constexpr float kNegligible = 1e-7F;  // beside the nearest centre's 1
    std::vector<double> sums(z.size());
    for (std::size_t centre = 0; centre < centres.size(); ++centre) {
      if (weights[centre] < kNegligible) continue;
      const double weight = weights[centre] / divisor;
      for (std::size_t axis = 0; axis < z.size(); ++axis)
        sums[axis] += weight * (z[axis] - centres.at(centre, axis));
    }
    return sums;
  }

  mutable std::vector<float> distances_;
};

}  // namespace

std::unique_ptr<Criterion> make_lsc(Options& options, const Layouts& layouts) {
  const auto settings = SurpriseGauge::Settings::read(options, std::nullopt, layouts);
  const auto pooling = WhitenedSurprise::Pooling::read(
      options, {.least_variance = 1e-5, .keeps_traces = true}, settings.layers, layouts);
  return gauged_by<LikelihoodSurprise>(settings.traits(), settings, pooling);
}

}  // namespace dxrun
