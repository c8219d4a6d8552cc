#include <unordered_set>

#include "coverage/criteria/top_k.hpp"
#include "coverage/criterion.hpp"

namespace dxrun {
namespace {

// Ma et al. 2018. The paper defines a layer's top k as a set, but its numbers are of ranked lists.
class TopPatterns final : public Suite {
 public:
  TopPatterns(const Subject& subject, std::size_t k, bool ranked)
      : layout_{std::make_shared<const NeuronLayout>(subject.layout)}, k_{k}, ranked_{ranked} {}
  explicit TopPatterns(const TopPatterns* parent)
      : layout_{parent->layout_}, k_{parent->k_}, ranked_{parent->ranked_}, parent_{parent} {}

  std::unique_ptr<Suite> branch() const override { return std::make_unique<TopPatterns>(this); }

  void observe(const Activations& activations, Observation& out) const override {
    for (const auto& layer : layout_->layers) {
      auto top = top_k(layer, activations, k_);
      if (!ranked_) std::ranges::sort(top);
      out.items.insert(out.items.end(), top.begin(), top.end());
    }
  }

  void add(const Observation& observation) override {
    Pattern pattern{observation.items.begin(), observation.items.end()};
    for (const auto* suite = parent_; suite != nullptr; suite = suite->parent_) {
      if (suite->patterns_.contains(pattern)) return;
    }
    patterns_.insert(std::move(pattern));
  }

  Score score() const override {
    return {static_cast<double>(patterns_.size()) +
            (parent_ != nullptr ? parent_->score().covered : 0)};
  }

  std::size_t bytes() const override {
    constexpr std::size_t kPerEntry = 80;
    if (patterns_.empty()) return 0;
    return patterns_.size() * (kPerEntry + std::span{*patterns_.begin()}.size_bytes());
  }

  std::vector<Score> by_layer() const override {
    std::vector<Score> scores;
    for (std::size_t first = 0; const auto& layer : layout_->layers) {
      const auto length = std::min(k_, layer.size);
      std::unordered_set<Pattern> parts;
      for (const auto* suite = this; suite != nullptr; suite = suite->parent_) {
        for (const auto& pattern : suite->patterns_) parts.insert(pattern.substr(first, length));
      }
      scores.push_back({static_cast<double>(parts.size())});
      first += length;
    }
    return scores;
  }

  // There is no list of missing patterns, so the goal is a random layer's runner-up.
  std::optional<Goal> pick(const Activations& now, Rng& rng) const override {
    std::vector<const NeuronLayer*> wide;
    for (const auto& layer : layout_->layers) {
      if (layer.size > k_) wide.push_back(&layer);
    }
    if (wide.empty()) return std::nullopt;
    return Goal{top_k(*wide[rng.below(wide.size())], now, k_ + 1).back()};
  }

  double steer(const Goal& goal, const Activations& now, NeuronTerms& terms) const override {
    return steer_into_top_k(*layout_, goal.item, k_, now, terms);
  }

 private:
  using Pattern = std::u32string;  // of neurons; the standard library hashes strings

  std::shared_ptr<const NeuronLayout> layout_;
  std::size_t k_;
  bool ranked_;
  const TopPatterns* parent_ = nullptr;
  std::unordered_set<Pattern> patterns_;  // those that no ancestor has
};

}  // namespace

std::unique_ptr<Criterion> make_tknp(Options& options, const Layouts& /*layouts*/) {
  const std::size_t k = options.integer("k", 1, kAtLeastOne, "for each layer");
  const bool ranked = options.flag("ranked", true, "the order within a layer's top k counts");
  if (k == 1) options.declare_idle("where k is 1", "ranked");
  return criterion_of<TopPatterns>({.kind = Traits::Kind::kCount}, k, ranked);
}

}  // namespace dxrun
