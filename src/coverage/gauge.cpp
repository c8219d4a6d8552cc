#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

class ItemSuite final : public Suite {
 public:
  ItemSuite(std::shared_ptr<const Gauge> gauge, const NeuronLayout* layers)
      : gauge_{std::move(gauge)},
        layout_{layers != nullptr ? std::make_shared<const NeuronLayout>(*layers) : nullptr},
        covered_{gauge_->items()} {}

  std::unique_ptr<Suite> branch() const override { return std::make_unique<ItemSuite>(*this); }

  void observe(const Activations& activations, Observation& out) const override {
    gauge_->observe(activations, out);
  }

  void observe_each(std::span<const Activations* const> inputs,
                    std::span<Observation> out) const override {
    gauge_->observe_each(inputs, out);
  }

  void add(const Observation& observation) override {
    for (const auto item : observation.items) {
      if (covered_.test(item)) continue;
      covered_.set(item);
      count_ += gauge_->worth(item);
    }
  }

  double gain(const Observation& observation) const override {
    std::size_t gained = 0;
    for (const auto item : observation.items)
      gained += covered_.test(item) ? 0 : gauge_->worth(item);
    return static_cast<double>(gained);
  }

  Score score() const override { return {static_cast<double>(count_), covered_.size()}; }

  std::vector<Score> by_layer() const override {
    if (!layout_) return {};
    const auto each = covered_.size() / layout_->size();
    std::vector<Score> scores;
    for (const auto& layer : layout_->layers) {
      auto& score = scores.emplace_back(Score{0, layer.size * each});
      for (auto item = layer.first * each; item < layer.end() * each; ++item) {
        if (covered_.test(item)) score.covered += static_cast<double>(gauge_->worth(item));
      }
    }
    return scores;
  }

  const Bitmap* bitmap() const override { return &covered_; }
  std::size_t bytes() const override { return covered_.words().size_bytes(); }
  std::string remark() const override { return gauge_->remark(); }
  std::size_t dead_items() const override { return gauge_->dead_items(); }

  std::optional<Goal> pick(const Activations& now, Rng& rng) const override {
    const auto item = gauge_->pick(covered_, now, rng);
    return item ? std::optional{Goal{*item}} : std::nullopt;
  }

  std::vector<LinearConstraint> linear_constraints(std::size_t item,
                                                   const Activations& now) const override {
    return gauge_->linear_constraints(item, now);
  }

  double steer(const Goal& goal, const Activations& now, NeuronTerms& terms) const override {
    return gauge_->steer(goal.item, now, terms);
  }

 private:
  std::shared_ptr<const Gauge> gauge_;
  std::shared_ptr<const NeuronLayout> layout_;
  Bitmap covered_;
  std::size_t count_ = 0;
};

}  // namespace

std::size_t pick_item(const Bitmap& covered, Rng& rng) {
  const auto left = covered.size() - covered.count();
  return left == 0 ? rng.below(covered.size()) : covered.nth_clear(rng.below(left));
}

double push(std::size_t neuron, float sign, const Activations& now, NeuronTerms& terms) {
  terms.push_back({neuron, sign});
  return sign * now.values[neuron];
}

std::unique_ptr<Suite> suite_of(std::shared_ptr<const Gauge> gauge, const NeuronLayout* layers) {
  return std::make_unique<ItemSuite>(std::move(gauge), layers);
}

}  // namespace dxrun
