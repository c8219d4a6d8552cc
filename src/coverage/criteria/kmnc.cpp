#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// Ma et al. 2018. Each neuron's training range is cut into equal sections, and an inner edge
// belongs to the upper one. A dead neuron's sections are all one point, for which its first item
// stands.
class MultisectionCoverage final : public Gauge {
 public:
  MultisectionCoverage(const Subject& subject, std::size_t sections, bool only_raises,
                       bool counts_dead)
      : sections_{sections}, only_raises_{only_raises}, counts_dead_{counts_dead} {
    for (std::size_t neuron = 0; neuron < subject.layout.size(); ++neuron) {
      ranges_.push_back({subject.profile->low(neuron), subject.profile->high(neuron)});
      if (width(neuron) > 0) live_.push_back(neuron);
    }
  }

  std::size_t items() const override { return ranges_.size() * sections_; }
  std::size_t worth(std::size_t item) const override {
    return width(item / sections_) > 0 ? 1 : sections_;
  }

  void observe(const Activations& activations, Observation& out) const override {
    for (std::size_t neuron = 0; neuron < ranges_.size(); ++neuron) {
      const float value = activations.values[neuron];
      if (value < ranges_[neuron].low || value > ranges_[neuron].high) continue;
      if (counts_dead_ || width(neuron) > 0)
        out.items.push_back((neuron * sections_) + section_of(neuron, value));
    }
  }

  // A random neuron with a gap, and there the uncovered section nearest to its value.
  std::optional<std::size_t> pick(const Bitmap& covered, const Activations& now,
                                  Rng& rng) const override {
    if (only_raises_) return pick_gap(covered, rng);
    for (const auto index : rng.sample(live_.size(), live_.size())) {
      const auto first = live_[index] * sections_;
      const auto here = section_of(live_[index], now.values[live_[index]]);
      for (std::size_t away = 0; away < sections_; ++away) {
        if (here + away < sections_ && !covered.test(first + here + away))
          return first + here + away;
        if (away <= here && !covered.test(first + here - away)) return first + here - away;
      }
    }
    return any_section(rng);
  }

  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    const auto neuron = item / sections_;
    if (only_raises_) return push(neuron, 1, now, terms);
    if (width(neuron) == 0) return 0;
    const double centre =
        (static_cast<double>(item % sections_) + 0.5) / static_cast<double>(sections_);
    const double off =
        ((double{now.values[neuron]} - ranges_[neuron].low) / width(neuron)) - centre;
    terms.push_back(
        {neuron, static_cast<float>(std::copysign(std::min(1 / width(neuron), kLargest), -off))});
    return -std::abs(off);
  }

  std::string remark() const override {
    return fmt::format("{} of {} neurons are dead", ranges_.size() - live_.size(), ranges_.size());
  }
  std::size_t dead_items() const override {
    return counts_dead_ ? (ranges_.size() - live_.size()) * sections_ : 0;
  }

 private:
  double width(std::size_t neuron) const {
    return double{ranges_[neuron].high} - ranges_[neuron].low;
  }

  // The nearest one, for a value outside the range.
  std::size_t section_of(std::size_t neuron, float value) const {
    if (width(neuron) == 0) return 0;
    const auto count = static_cast<double>(sections_);
    const double place = count * (double{value} - ranges_[neuron].low) / width(neuron);
    return static_cast<std::size_t>(std::clamp(place, 0.0, count - 1));
  }

  // Uniformly among the uncovered sections of live neurons.
  std::optional<std::size_t> pick_gap(Bitmap covered, Rng& rng) const {
    for (std::size_t neuron = 0; neuron < ranges_.size(); ++neuron) {
      for (std::size_t i = 0; width(neuron) == 0 && i < sections_; ++i)
        covered.set((neuron * sections_) + i);
    }
    return covered.count() < covered.size() ? pick_item(covered, rng) : any_section(rng);
  }

  std::optional<std::size_t> any_section(Rng& rng) const {
    if (live_.empty()) return std::nullopt;
    const auto neuron = live_[rng.below(live_.size())];
    return (neuron * sections_) + rng.below(sections_);
  }

  std::size_t sections_;
  bool only_raises_;
  bool counts_dead_;
  std::vector<Extent> ranges_;
  std::vector<std::size_t> live_;
};

}  // namespace

std::unique_ptr<Criterion> make_kmnc(Options& options, const Layouts& layouts) {
  constexpr std::size_t kMostItems = std::size_t{1} << 30U;
  const std::size_t sections = options.integer("sections", 1000, {1, 1e6}, "for each neuron");
  const auto guidance = options.choice("guidance", "aim", {"aim", "raise"},
                                       "toward the section, or upward as in the CS453 report");
  options.mark_idle(kWithoutSteering, {"guidance"});
  const bool counts_dead = options.flag(
      "count_dead", false, "a constant neuron covers all its sections, as in DeepGauge");
  for (const auto& layout : layouts) {
    if (layout.size() * sections <= kMostItems) continue;
    options.reject("sections", "makes over 2^30 items for {} neurons", layout.size());
  }
  return gauged_by<MultisectionCoverage>({.profiled = true}, sections, guidance == "raise",
                                         counts_dead);
}

}  // namespace dxrun
