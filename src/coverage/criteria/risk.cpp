#include <cmath>
#include <map>

#include <fmt/format.h>

#include "coverage/confidence.hpp"
#include "coverage/criterion.hpp"
#include "coverage/geometry/kd_tree.hpp"
#include "coverage/neighbours.hpp"

namespace dxrun {
namespace {

// Our own criterion. An input's risk estimates the chance that the model is wrong on it, and
// near-copies share theirs. With S the sum of those for one pair of top class and
// runner-up, the score sums S + 1 - exp(-S): the errors to expect, and the pairs that have any.
//
// Its constants were chosen on four LeNets for MNIST, before it ran on any other model.
class DistinctRisk final : public Suite {
 public:
  DistinctRisk(const Subject& subject, const LayerChoice& layers)
      : fit_{std::make_shared<const Fitted>(subject, layers.neurons(subject.layout))} {}
  explicit DistinctRisk(const DistinctRisk* parent)
      : fit_{parent->fit_}, parent_{parent}, score_{parent->score_} {}

  std::unique_ptr<Suite> branch() const override { return std::make_unique<DistinctRisk>(this); }

  void observe(const Activations& activations, Observation& out) const override {
    const auto logits = activations.of(fit_->logits);
    const Confidence confidence{logits};
    const auto trace = activations.of(fit_->neurons);
    double risk = confidence.doubt();
    if (fit_->weight > 0)
      risk = std::lerp(risk, fit_->neighbours.dissent(trace, confidence.top), fit_->weight);
    const auto second =
        best_rival(confidence.top, [&](std::size_t rival) { return logits[rival]; });
    out.record = {static_cast<float>(confidence.top), static_cast<float>(second),
                  static_cast<float>(risk)};
    out.record.insert(out.record.end(), trace.begin(), trace.end());
  }

  double gain(const Observation& observation) const override {
    const Input input{observation.record};
    return worth(new_risk(input), sum_of(input.pair()));
  }

  void add(const Observation& observation) override {
    const Input input{observation.record};
    const double added = new_risk(input);
    if (added == 0) return;
    const double before = sum_of(input.pair());
    score_ += worth(added, before);
    sums_[input.pair()] = before + added;
    std::ranges::copy(observation.record, std::back_inserter(kept_[input.pair().first]));
  }

  Score score() const override { return {score_}; }

  std::size_t bytes() const override {
    std::size_t total = sums_.size() * 64;
    for (const auto& [top, records] : kept_) total += std::span{records}.size_bytes();
    return total;
  }

  std::string remark() const override {
    return fmt::format(
        "{:.0f}% of a profiled input's neighbours have another class, so they weigh {:.2f} against "
        "doubt; near-copies lie within {:.3g}",
        100 * fit_->neighbours.usual_dissent(), fit_->weight, fit_->radius);
  }

  // The rival whose probability is largest, once multiplied by the chance that the suite has no
  // error between the two classes.
  std::optional<Goal> pick(const Activations& now, Rng& /*rng*/) const override {
    const auto logits = now.of(fit_->logits);
    const std::size_t top = std::ranges::max_element(logits) - logits.begin();
    const auto rival = best_rival(top, [&](std::size_t other) {
      return logits[other] - sum_of({top, other}) - sum_of({other, top});
    });
    return Goal{rival, {static_cast<float>(top)}};
  }

  double steer(const Goal& goal, const Activations& now, NeuronTerms& terms) const override {
    const auto rival = fit_->logits.first + goal.item;
    const auto top = fit_->logits.first + static_cast<std::size_t>(goal.anchor.at(0));
    terms.insert(terms.end(), {{rival, 1}, {top, -1}});
    return double{now.values[rival]} - now.values[top];
  }

 private:
  using Pair = std::pair<std::size_t, std::size_t>;

  struct Fitted {
    // Neighbours count as much as doubt where they all agree with the model on the profile, and not
    // at all from this dissent on. A thin profile or a poor layer is so left out.
    static constexpr double kMostDissent = 0.2;

    Fitted(const Subject& subject, std::vector<std::size_t> chosen)
        : logits{*subject.layout.logits()},
          neurons{std::move(chosen)},
          neighbours{*subject.profile, neurons} {}

    NeuronLayer logits;
    std::vector<std::size_t> neurons;
    ProfileNeighbours neighbours;
    double weight = std::max(0.0, 1 - (neighbours.usual_dissent() / kMostDissent)) / 2;
    double radius = neighbours.spacing() / 2;
  };

  struct Input {
    static constexpr std::size_t kTraceStart = 3;
    std::span<const float> record;

    Pair pair() const {
      return {static_cast<std::size_t>(record[0]), static_cast<std::size_t>(record[1])};
    }
    double risk() const { return record[2]; }
    std::span<const float> trace() const { return record.subspan(kTraceStart); }
  };

  static double worth(double added, double before) {
    return added - (std::exp(-before) * std::expm1(-added));
  }

  std::size_t best_rival(std::size_t top, const auto& merit) const {
    std::size_t best = top == 0 ? 1 : 0;
    double most = merit(best);
    for (auto other = best + 1; other < fit_->logits.size; ++other) {
      if (const double own = merit(other); other != top && own > most)
        std::tie(best, most) = std::pair{other, own};
    }
    return best;
  }

  double sum_of(Pair pair) const {
    if (const auto found = sums_.find(pair); found != sums_.end()) return found->second;
    return parent_ != nullptr ? parent_->sum_of(pair) : 0;
  }

  // Its risk, less what a near-copy in the suite has of that. Two inputs overlap wholly where they
  // are equal, and not at all from the radius on.
  double new_risk(Input input) const {
    const double within = fit_->radius * fit_->radius;
    const auto size = input.record.size();
    double claimed = 0;
    for (const auto* suite = this; suite != nullptr; suite = suite->parent_) {
      const auto found = suite->kept_.find(input.pair().first);
      if (found == suite->kept_.end()) continue;
      for (std::span rest{found->second}; !rest.empty() && claimed < input.risk();
           rest = rest.subspan(size)) {
        const Input kept{rest.first(size)};
        if (kept.risk() <= claimed) continue;
        const double squared = squared_distance_within(kept.trace(), input.trace(), within);
        if (squared > within) continue;
        const double overlap = squared == 0 ? 1 : 1 - (squared / within);
        claimed = std::max(claimed, overlap * std::min(kept.risk(), input.risk()));
      }
    }
    return std::max(input.risk() - claimed, 0.0);
  }

  std::shared_ptr<const Fitted> fit_;
  const DistinctRisk* parent_ = nullptr;
  double score_ = 0;
  std::map<Pair, double> sums_;                     // those that have changed since the parent
  std::map<std::size_t, std::vector<float>> kept_;  // by top class, the records that added risk
};

}  // namespace

std::unique_ptr<Criterion> make_risk(Options& options, const Layouts& layouts) {
  require_logits(options, layouts);
  const auto layers = LayerChoice::read(options, "last_hidden", layouts);
  return criterion_of<DistinctRisk>({.kind = Traits::Kind::kCount,
                                     .profiled = true,
                                     .traced = layers,
                                     .layered = false,
                                     .goals_add_up = false,
                                     .gains_fall = true},
                                    layers);
}

}  // namespace dxrun
