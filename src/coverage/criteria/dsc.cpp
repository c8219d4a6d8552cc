#include <algorithm>
#include <cmath>

#include "base/bytes.hpp"
#include "coverage/geometry/nearest_index.hpp"
#include "coverage/surprise.hpp"

namespace dxrun {
namespace {

// A few ranks find each a2 when they first need it. Many would each repeat most of that work.
constexpr int kRanksToLookAhead = 16;

// DSA = |a - a1| / |a1 - a2|, where a1 is the trace of the same class nearest to a, and a2 that of
// any other class nearest to a1.
class DistanceSurprise final : public SurpriseGauge {
 public:
  DistanceSurprise(const Subject& subject, const Settings& settings)
      : SurpriseGauge{subject, settings}, classes_{traces_by_class(subject), neurons.size()} {
    for (std::size_t own = 0; own < classes_.groups(); ++own)
      to_other_class_.emplace_back(classes_.size(own), -1);
    if (subject.parallel.ranks >= kRanksToLookAhead) look_ahead(subject.parallel);
  }

 private:
  std::vector<std::vector<float>> traces_by_class(const Subject& subject) const {
    return to_vector(indices_below(subject.profile->classes()),
                     [&](std::size_t own) { return subject.profile->traces(neurons, own); });
  }

  void find_other_class(std::size_t own, std::vector<std::size_t> points) const {
    auto& known = to_other_class_[own];
    std::ranges::sort(points);
    points.erase(std::ranges::unique(points).begin(), points.end());
    std::erase_if(points, [&](std::size_t point) { return known[point] >= 0; });
    const auto traces = to_vector(points, [&](auto point) { return classes_.point(own, point); });
    std::vector<NearestIndex::Nearest> best(points.size());
    for (std::size_t other = 0; other < classes_.groups(); ++other) {
      if (other != own) classes_.search(other, traces, best);
    }
    for (std::size_t i = 0; i < points.size(); ++i) known[points[i]] = best[i].squared_distance;
  }

  void look_ahead(const ParallelMap& parallel) {
    const std::size_t parts = parallel.ranks;
    const auto share = [&](std::size_t part, std::size_t own) {
      std::vector<std::size_t> points;
      for (auto point = part; point < classes_.size(own); point += parts) points.push_back(point);
      return points;
    };
    const auto results = parallel.map(parts, [&](std::size_t part) {
      std::vector<float> distances;
      for (std::size_t own = 0; own < classes_.groups(); ++own) {
        find_other_class(own, share(part, own));
        for (const auto point : share(part, own)) distances.push_back(to_other_class_[own][point]);
      }
      return to_bytes(distances);
    });
    for (std::size_t part = 0; part < parts; ++part) {
      const auto distances = from_bytes<float>(results[part]);
      for (std::size_t own = 0, next = 0; own < classes_.groups(); ++own) {
        for (const auto point : share(part, own)) to_other_class_[own][point] = distances[next++];
      }
    }
  }

  void answer(std::size_t predicted, std::span<Query> queries) const override {
    if (predicted >= classes_.groups() || classes_.size(predicted) == 0) return;
    const auto traces = to_vector(queries, [](const Query& one) { return std::span{one.trace}; });
    std::vector<NearestIndex::Nearest> best(queries.size());
    classes_.search(predicted, traces, best);
    find_other_class(predicted, to_vector(best, &NearestIndex::Nearest::point));

    for (auto nearest = best.begin(); auto& query : queries) {
      const auto [point, squared] = *nearest++;
      const float across = to_other_class_[predicted][point];
      if (across == 0 || std::isinf(across)) continue;
      query.surprise = std::sqrt(double{squared} / across);
      if (!query.wants_gradient || squared == 0) continue;
      const double scale = 1 / std::sqrt(double{squared} * across);
      for (std::size_t i = 0; const float value : classes_.point(predicted, point))
        query.gradient.push_back((query.trace[i++] - value) * scale);
    }
  }

  NearestIndex classes_;
  mutable std::vector<std::vector<float>> to_other_class_;  // |a1 - a2|^2; negative until needed
};

}  // namespace

std::unique_ptr<Criterion> make_dsc(Options& options, const Layouts& layouts) {
  const auto settings = SurpriseGauge::Settings::read(options, 2, layouts);
  return gauged_by<DistanceSurprise>(settings.traits(), settings);
}

}  // namespace dxrun
