// Sun et al.'s four criteria after MC/DC. An item is a condition neuron and a decision neuron in
// the next layer, and two inputs cover it. Signs and values are those before the ReLU; 0 is
// positive.
#include <algorithm>
#include <array>
#include <cmath>

#include <boost/unordered/unordered_flat_map.hpp>

#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

struct Rule {
  bool condition_flips = false;  // and no other sign in its layer; otherwise none at all
  bool decision_flips = false;   // otherwise it keeps its sign, and grows or shrinks by `ratio`
  double ratio = 0;
};

// Two dense layers in a row. Its items are ordered by decision, then condition.
struct Link {
  std::size_t layer;  // of the conditions
  NeuronLayer conditions;
  NeuronLayer decisions;
  std::size_t first_item;

  std::size_t items() const { return conditions.size * decisions.size; }
};

std::vector<Link> links_of(const NeuronLayout& layout) {
  using Role = NeuronLayer::Role;
  std::vector<Link> links;
  for (std::size_t i = 1, items = 0; i < layout.layers.size(); ++i) {
    const auto& next = layout.layers[i];
    if (layout.layers[i - 1].role != Role::kDense || !next.reads_previous) continue;
    items += links.emplace_back(Link{i - 1, layout.layers[i - 1], next, items}).items();
  }
  return links;
}

// The inputs that share a layer's signs. Of each decision neuron, the extreme magnitudes on either
// side of 0 are all that a later input needs, so that it meets each group once and no single input.
struct Group {
  using Magnitudes = std::array<Extent, 2>;  // when negative, when positive; high < 0 if never

  std::vector<bool> signs;
  std::vector<Magnitudes> decisions;
};

// Zobrist hashing: the hash of signs that differ in one place is one XOR away.
std::shared_ptr<const std::vector<std::uint64_t>> hashes_of_flips(std::size_t count) {
  std::vector<std::uint64_t> hashes(count);
  std::ranges::generate(hashes, [rng = Rng{}]() mutable { return rng.next(); });
  return std::make_shared<const std::vector<std::uint64_t>>(std::move(hashes));
}

class PairCoverage final : public Suite {
 public:
  PairCoverage(const Subject& subject, Rule rule)
      : rule_{rule},
        layers_{subject.layout.layers.size()},
        links_{links_of(subject.layout)},
        flips_{hashes_of_flips(subject.layout.size())},
        covered_{links_.empty() ? 0 : links_.back().first_item + links_.back().items()} {}
  explicit PairCoverage(const PairCoverage* parent)
      : rule_{parent->rule_},
        layers_{parent->layers_},
        links_{parent->links_},
        flips_{parent->flips_},
        parent_{parent},
        covered_{parent->covered_} {}

  std::unique_ptr<Suite> branch() const override { return std::make_unique<PairCoverage>(this); }

  void observe(const Activations& activations, Observation& out) const override {
    if (links_.empty()) return;
    out.record.assign(activations.before_relu.begin() + links_.front().conditions.first,
                      activations.before_relu.begin() + links_.back().decisions.end());
  }

  void add(const Observation& observation) override {
    for (std::size_t index = 0; index < links_.size(); ++index) {
      const auto part = [&](const NeuronLayer& layer) {
        return std::span{observation.record}.subspan(layer.first - links_.front().conditions.first,
                                                     layer.size);
      };
      add(index, part(links_[index].conditions), part(links_[index].decisions));
    }
  }

  Score score() const override { return {static_cast<double>(covered_.count()), covered_.size()}; }
  const Bitmap* bitmap() const override { return &covered_; }

  std::size_t bytes() const override {
    constexpr std::size_t kPerEntry = 200;
    auto total = covered_.words().size_bytes();
    for (std::size_t i = 0; i < links_.size(); ++i) {
      const auto of_decisions = links_[i].decisions.size * sizeof(Group::Magnitudes);
      total += groups_[i].size() * (kPerEntry + of_decisions);
    }
    return total;
  }

  std::vector<Score> by_layer() const override {
    std::vector<Score> scores(layers_);
    for (const auto& link : links_) {
      auto& score = scores[link.layer] = {0, link.items()};
      for (std::size_t i = 0; i < link.items(); ++i)
        score.covered += covered_.test(link.first_item + i) ? 1 : 0;
    }
    return scores;
  }

  // The input at hand is the first of the pair.
  std::optional<Goal> pick(const Activations& now, Rng& rng) const override {
    if (links_.empty()) return std::nullopt;
    return Goal{pick_item(covered_, rng), now.before_relu};
  }

  // For sign-sign: the condition and the decision flip, and all other conditions hold.
  std::vector<LinearConstraint> linear_constraints(std::size_t item,
                                                   const Activations& now) const override {
    const auto& link = link_of(item);
    const auto place = item - link.first_item;
    std::vector<LinearConstraint> all;
    const auto constrain = [&](std::size_t neuron, bool flips) {
      all.push_back({neuron, (now.before_relu[neuron] >= 0) != flips ? 1.0F : -1.0F, 0, true});
    };
    for (std::size_t c = 0; c < link.conditions.size; ++c)
      constrain(link.conditions.first + c, c == place % link.conditions.size);
    constrain(link.decisions.first + (place / link.conditions.size), true);
    return all;
  }

  // With s the first input's signs: -s u for a neuron that must flip and +s u for one whose value
  // must change, less a hinge on each sign that must hold.
  double steer(const Goal& goal, const Activations& now, NeuronTerms& terms) const override {
    constexpr double kClearance = 0.1;  // from 0, where the hinge sets in
    const auto& link = link_of(goal.item);
    const auto place = goal.item - link.first_item;
    const auto condition = link.conditions.first + (place % link.conditions.size);
    const auto along = [&](std::size_t neuron, float direction) {
      const float weight = goal.anchor[neuron] >= 0 ? direction : -direction;
      terms.push_back({neuron, weight, true});
      return double{weight} * now.before_relu[neuron];
    };
    double objective = along(condition, rule_.condition_flips ? -1 : 1);
    objective +=
        along(link.decisions.first + (place / link.conditions.size), rule_.decision_flips ? -1 : 1);
    for (auto neuron = link.conditions.first; neuron < link.conditions.end(); ++neuron) {
      const float held =
          goal.anchor[neuron] >= 0 ? now.before_relu[neuron] : -now.before_relu[neuron];
      if (held >= kClearance || (neuron == condition && rule_.condition_flips)) continue;
      objective += along(neuron, 1) - kClearance;
    }
    return objective;
  }

 private:
  // Signs whose hash is taken go under the next free one.
  using Groups = boost::unordered_flat_map<std::uint64_t, Group>;

  template <class Map>
  static auto* find(Map& groups, std::uint64_t hash, const std::vector<bool>& signs) {
    auto entry = groups.find(hash);
    while (entry != groups.end() && entry->second.signs != signs) entry = groups.find(++hash);
    return entry == groups.end() ? nullptr : &entry->second;
  }

  const Link& link_of(std::size_t item) const {
    return *std::ranges::find_if(
        links_, [&](const Link& one) { return item < one.first_item + one.items(); });
  }

  bool changes(const Group::Magnitudes& earlier, float value) const {
    const bool positive = value >= 0;
    if (rule_.decision_flips) return earlier[positive ? 0 : 1].high >= 0;
    const auto [low, high] = earlier[positive ? 1 : 0];
    const auto grows = [&](double from, double to) { return to > 0 && to >= rule_.ratio * from; };
    return high >= 0 && (grows(low, std::abs(value)) || grows(std::abs(value), high));
  }

  // Pairs the new input with the earlier ones that have these signs, for conditions [from, to).
  void meet(std::size_t index, std::uint64_t hash, const std::vector<bool>& signs,
            std::span<const float> decisions, std::size_t from, std::size_t to) {
    for (const auto* suite = this; suite != nullptr; suite = suite->parent_) {
      if (suite->groups_[index].empty()) continue;
      const auto* group = find(suite->groups_[index], hash, signs);
      for (std::size_t d = 0; group != nullptr && d < decisions.size(); ++d) {
        const auto row = links_[index].first_item + (d * signs.size());
        if (covered_.test(row + from) || !changes(group->decisions[d], decisions[d])) continue;
        for (auto c = from; c < to; ++c) covered_.set(row + c);
      }
    }
  }

  void add(std::size_t index, std::span<const float> conditions, std::span<const float> decisions) {
    std::vector<bool> signs(conditions.size());
    std::uint64_t hash = 0;
    for (std::size_t c = 0; c < signs.size(); ++c) {
      signs[c] = conditions[c] >= 0;
      hash ^= conditions[c] >= 0 ? (*flips_)[c] : 0;
    }
    if (!rule_.condition_flips) meet(index, hash, signs, decisions, 0, signs.size());
    for (std::size_t c = 0; rule_.condition_flips && c < signs.size(); ++c) {
      signs[c].flip();
      meet(index, hash ^ (*flips_)[c], signs, decisions, c, c + 1);
      signs[c].flip();
    }
    auto* group = find(groups_[index], hash, signs);
    if (group == nullptr) {
      constexpr Extent kNever{std::numeric_limits<float>::infinity(), -1};
      const std::vector<Group::Magnitudes> none(decisions.size(), {kNever, kNever});
      while (groups_[index].contains(hash)) ++hash;
      group = &(groups_[index][hash] = {signs, none});
    }
    for (std::size_t d = 0; d < decisions.size(); ++d) {
      auto& seen = group->decisions[d][decisions[d] >= 0 ? 1 : 0];
      seen = {std::min(seen.low, std::abs(decisions[d])),
              std::max(seen.high, std::abs(decisions[d]))};
    }
  }

  Rule rule_;
  std::size_t layers_;
  std::vector<Link> links_;
  std::shared_ptr<const std::vector<std::uint64_t>> flips_;
  const PairCoverage* parent_ = nullptr;
  Bitmap covered_;
  std::vector<Groups> groups_ = std::vector<Groups>(links_.size());  // of this suite's own inputs
};

std::unique_ptr<Criterion> make_pairs(Options& options, const Layouts& layouts, Rule rule) {
  if (!rule.decision_flips) {
    rule.ratio = options.number("ratio", rule.ratio, {1, kLargest, true},
                                "the factor that counts as a change of value");
  }
  auto criterion =
      criterion_of<PairCoverage>({.kind = Traits::Kind::kPairs,
                                  .goals_add_up = false,
                                  .linear = rule.condition_flips && rule.decision_flips},
                                 rule);
  for (std::size_t model = 0; model < layouts.size(); ++model) {
    if (links_of(layouts[model]).empty()) criterion->without_items.push_back(model);
  }
  if (!layouts.empty() && criterion->without_items.size() == layouts.size())
    options.reject("name", "needs a model with neurons in two dense layers in a row");
  return criterion;
}

}  // namespace

std::unique_ptr<Criterion> make_ss(Options& options, const Layouts& layouts) {
  return make_pairs(options, layouts, {.condition_flips = true, .decision_flips = true});
}

std::unique_ptr<Criterion> make_sv(Options& options, const Layouts& layouts) {
  return make_pairs(options, layouts, {.condition_flips = true, .ratio = 2});
}

std::unique_ptr<Criterion> make_vs(Options& options, const Layouts& layouts) {
  return make_pairs(options, layouts, {.decision_flips = true});
}

std::unique_ptr<Criterion> make_vv(Options& options, const Layouts& layouts) {
  return make_pairs(options, layouts, {.ratio = 5});
}

}  // namespace dxrun
