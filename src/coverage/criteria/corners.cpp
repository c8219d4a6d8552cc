#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// Ma et al. 2018: NBC, and SNAC, which has only the upper corners. Both tests are strict.
class CornerCoverage final : public Gauge {
 public:
  CornerCoverage(const Subject& subject, double margin, std::size_t sections, bool lower_too)
      : sections_{sections} {
    const auto& profile = *subject.profile;
    for (const auto& layer : subject.layout.layers) {
      for (auto neuron = layer.first; neuron < layer.end(); ++neuron) {
        const double slack = margin * profile.deviation(neuron);
        const double high = profile.high(neuron) + slack;
        const double low = profile.low(neuron) - slack;
        // DeepHunter's widths.
        const double range = double{profile.high(neuron)} - profile.low(neuron);
        const double width = range > 0 ? range / 1000 : 0.05;
        add_sections({neuron, 1, high}, width, layer.ceiling);
        if (lower_too) add_sections({neuron, -1, -low}, width, -layer.floor);
      }
    }
  }

  std::size_t items() const override { return corners_.size(); }

  void observe(const Activations& activations, Observation& out) const override {
    for (std::size_t item = 0; item < corners_.size(); item += sections_) {
      const auto& corner = corners_[item];
      const double value = corner.sign * activations.values[corner.neuron];
      if (!(value > corner.bound)) continue;
      auto section = item;
      while (section + 1 < item + sections_ && value >= corners_[section + 1].bound) ++section;
      out.items.push_back(section);
    }
  }

  std::optional<std::size_t> pick(const Bitmap& covered, const Activations& /*now*/,
                                  Rng& rng) const override {
    for (const bool even_covered : {false, true}) {
      std::vector<std::size_t> open;
      for (std::size_t item = 0; item < corners_.size(); ++item) {
        if (corners_[item].reachable && (even_covered || !covered.test(item))) open.push_back(item);
      }
      if (!open.empty()) return open[rng.below(open.size())];
    }
    return std::nullopt;
  }

  std::vector<LinearConstraint> linear_constraints(std::size_t item,
                                                   const Activations& /*now*/) const override {
    const auto& [neuron, sign, bound, reachable] = corners_[item];
    if (!reachable) return {};
    return {{neuron, sign, bound}};
  }

  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    return push(corners_[item].neuron, corners_[item].sign, now, terms);
  }

 private:
  struct Corner {
    std::size_t neuron;
    float sign;
    double bound;    // on the value times the sign
    bool reachable;  // not so below a ReLU's 0, or above a probability of 1
  };

  void add_sections(Corner corner, double width, double limit) {
    for (std::size_t i = 0; i < sections_; ++i, corner.bound += width) {
      corner.reachable = corner.bound < limit;
      corners_.push_back(corner);
    }
  }

  std::size_t sections_;  // beyond each bound; the last has no end
  std::vector<Corner> corners_;
};

std::unique_ptr<Criterion> make_corners(Options& options, bool lower_too) {
  const double margin =
      options.number("margin", 0, kNonNegative, "widens the range, in standard deviations");
  const auto sections =
      options.integer("sections", 1, {1, 1000}, "items beyond a bound; DeepHunter has 11");
  return gauged_by<CornerCoverage>({.profiled = true, .linear = true, .unit_goals = true}, margin,
                                   sections, lower_too);
}

}  // namespace

std::unique_ptr<Criterion> make_nbc(Options& options, const Layouts& /*layouts*/) {
  return make_corners(options, true);
}

std::unique_ptr<Criterion> make_snac(Options& options, const Layouts& /*layouts*/) {
  return make_corners(options, false);
}

}  // namespace dxrun
