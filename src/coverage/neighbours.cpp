#include "coverage/neighbours.hpp"

#include <algorithm>
#include <cmath>

#include "base/table.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kNeighbours = 10;

double share_of_others(const auto& neighbours, std::size_t predicted) {
  const auto differs = [&](const auto& neighbour) { return neighbour.second != predicted; };
  return neighbours.empty() ? 1
                            : ratio(std::ranges::count_if(neighbours, differs), neighbours.size());
}

}  // namespace

ProfileNeighbours::ProfileNeighbours(const Profile& profile, std::span<const std::size_t> neurons) {
  constexpr std::size_t kMostPoints = 4096;
  constexpr std::size_t kMostTried = 512;
  const auto width = neurons.size();
  const auto stride = (profile.size() + kMostPoints - 1) / kMostPoints;
  std::vector<float> rows;
  for (std::size_t own = 0, seen = 0; own < profile.classes(); ++own) {
    const auto traces = profile.traces(neurons, own);
    for (std::span rest{traces}; !rest.empty(); rest = rest.subspan(width)) {
      if (seen++ % stride != 0) continue;
      std::ranges::copy(rest.first(width), std::back_inserter(rows));
      classes_.push_back(own);
    }
  }
  points_ = PointSet{rows, width};
  if (classes_.size() < 2) return;

  const auto tried = std::min(kMostTried, classes_.size());
  std::vector<float> gaps;
  usual_dissent_ = 0;
  for (std::size_t i = 0; i < tried; ++i) {
    const auto point = i * classes_.size() / tried;
    const auto found = nearest(std::span{rows}.subspan(point * width, width), kNeighbours + 1);
    const auto others = std::span{found}.subspan(1);
    usual_dissent_ += share_of_others(others, classes_[point]) / static_cast<double>(tried);
    gaps.push_back(others.front().first);
  }
  std::ranges::sort(gaps);
  spacing_ = std::sqrt(gaps[gaps.size() / 2]);
}

std::vector<ProfileNeighbours::Neighbour> ProfileNeighbours::nearest(std::span<const float> trace,
                                                                     std::size_t count) const {
  std::vector<float> distances;
  points_.squared_distances(trace, distances);
  std::vector<Neighbour> best;
  for (std::size_t point = 0; point < classes_.size(); ++point) {
    if (best.size() == count && distances[point] >= best.back().first) continue;
    const Neighbour next{distances[point], classes_[point]};
    best.insert(std::ranges::upper_bound(best, next), next);
    best.resize(std::min(best.size(), count));
  }
  return best;
}

double ProfileNeighbours::dissent(std::span<const float> trace, std::size_t predicted) const {
  return share_of_others(nearest(trace, kNeighbours), predicted);
}

}  // namespace dxrun
