#include "data/images/resampling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace dxrun {
namespace {

double weight_at(double x, Kernel kernel) {
  if (kernel.filter == Filter::kBicubic) return keys_cubic(x, kernel.a);
  if (kernel.filter != Filter::kLanczos) return std::max(1 - x, 0.0);
  const double angle = std::numbers::pi * x;
  if (x == 0) return 1;
  return x < 3 ? 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle) : 0;
}

}  // namespace

Taps taps_at(double centre, double spread, std::int64_t from, Kernel kernel) {
  const auto cell_at = [](double place) { return static_cast<std::int64_t>(std::floor(place)); };
  const auto inside = [&](std::int64_t cell) -> std::size_t {
    return std::clamp<std::int64_t>(cell, 0, from - 1);
  };
  if (kernel.filter == Filter::kNearest) return {inside(cell_at(centre)), {1}};
  const int radius =
      kernel.filter == Filter::kLanczos ? 3 : (kernel.filter == Filter::kBicubic ? 2 : 1);
  const auto first = cell_at(centre - (radius * spread) + 0.5);
  const auto end = cell_at(centre + (radius * spread) + 0.5);
  std::vector<double> weights(inside(end - 1) - inside(first) + 1);
  for (auto cell = first; cell < end; ++cell) {
    if (!kernel.repeat_ends && (cell < 0 || cell >= from)) continue;
    weights[inside(cell) - inside(first)] +=
        weight_at(std::abs(static_cast<double>(cell) - centre + 0.5) / spread, kernel);
  }
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (auto& weight : weights) weight /= sum;
  return {inside(first), std::move(weights)};
}

std::vector<Taps> taps(std::int64_t from, std::int64_t to, Kernel kernel) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  std::vector<Taps> all;
  // Pillow finds the nearest cell by a running sum, whose rounding decides the ties.
  for (double running = scale / 2; std::ssize(all) < to; running += scale) {
    const double centre = (static_cast<double>(all.size()) + 0.5) * scale;
    all.push_back(taps_at(kernel.filter == Filter::kNearest ? running : centre,
                          std::max(scale, 1.0), from, kernel));
  }
  return all;
}

}  // namespace dxrun
