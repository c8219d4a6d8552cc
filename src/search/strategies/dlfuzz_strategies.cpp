#include "search/strategies/dlfuzz_strategies.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"

namespace dxrun {
namespace {

using Items = std::vector<std::size_t>;

// Without replacement, in proportion to the hit count or to what it lacks of the largest. Rejection
// sampling spares a pass over all items. Where too few have any weight, the rest are uniform.
Items by_hits(const ModelCoverage& coverage, bool often, std::size_t count, Rng& rng) {
  const auto& hits = coverage.hits;
  auto tries = coverage.most_hits == 0 ? 0 : 64 * hits.size();
  const auto ever_hit = often ? coverage.suite->bitmap()->count() : hits.size();
  Items chosen;
  while (chosen.size() < std::min(count, hits.size())) {
    const auto item = rng.below(hits.size());
    if (tries > 0 && chosen.size() < ever_hit) {
      --tries;
      if (rng.below(coverage.most_hits) >= (often ? hits[item] : coverage.most_hits - hits[item]))
        continue;
    }
    if (!contains(chosen, item)) chosen.push_back(item);
  }
  return chosen;
}

// The tenth of all neurons with the largest positive mean incoming weight.
Items heaviest(const Graph& graph, const NeuronMap& map) {
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t index = 0; index < map.sources.size(); ++index) {
    const auto& node = graph[map.sources[index].origin];
    const auto& layer = map.layout.layers[index];
    const std::size_t channels = node.shape.channels;
    const auto fan_in = node.weights.size() / channels;
    for (std::size_t channel = 0; fan_in > 0 && channel < channels; ++channel) {
      const auto weights = std::span{node.weights}.subspan(channel * fan_in, fan_in);
      const double mean =
          std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(fan_in);
      const auto each = layer.size / channels;
      for (std::size_t i = 0; mean > 0 && i < each; ++i)
        ranked.emplace_back(-mean, layer.first + (channel * each) + i);
    }
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), std::max<std::size_t>(map.layout.size() / 10, 1)));
  return to_vector(ranked, [](const auto& entry) { return entry.second; });
}

// Neurons of convolutions and pools whose scaled value lies strictly between the bounds.
Items scaled_within(const NeuronLayout& layout, const Activations& now, double low, double high) {
  Items neurons;
  for (std::size_t index = 0; now.finite && index < layout.layers.size(); ++index) {
    const auto& layer = layout.layers[index];
    if (layer.role != NeuronLayer::Role::kSpatial) continue;
    for (auto neuron = layer.first; neuron < layer.end(); ++neuron) {
      if (const double value = now.scaled(index, neuron); value > low && value < high)
        neurons.push_back(neuron);
    }
  }
  return neurons;
}

}  // namespace

Strategies::Strategies(Options& options, const ArmContext& context, Mode mode)
    : goals_(options.integer("neurons", 10, {1, 1e4}, "m: goals for each queue entry")) {
  const std::vector<std::string> known{"often", "rarely", "weights", "threshold", "uncovered"};
  const auto* guide = context.guide;
  const bool of_neurons = guide != nullptr && guide->items_are_neurons;
  names_ = options.texts("strategies", {of_neurons ? "often" : "uncovered"},
                         "any of " + join(known, ", ") + "; often, where nc guides");
  if (names_.empty() || names_.size() > goals_)
    options.reject("strategies", "must list from one to `neurons` strategies");
  for (const auto& name : names_) {
    if (!contains(known, name))
      options.reject("strategies", "\"{}\" is not known; {}", name, suggest(name, known));
  }
  if (guide == nullptr) {
    names_.clear();
    return;
  }
  if (counts_hits() && guide->kind != Traits::Kind::kItems) {
    options.reject(
        "strategies",
        "counts hits, and this guide has no items that single inputs hit; use \"uncovered\"");
  }
  if (!contains(names_, "threshold")) return;
  const auto* scaled = context.guide_options.find("scaled");
  if (of_neurons && scaled != nullptr && same_value(*scaled, Value{true})) {
    threshold_ = *context.guide_options.find("threshold")->as<double>();
  } else {
    options.reject("strategies", "\"threshold\" needs scaled nc as the guide");
  }
  // In the authors' code, this strategy's picks replace those of the others.
  if (mode == Mode::kReleased) {
    goals_ /= names_.size();
    names_ = {"threshold"};
  }
}

bool Strategies::counts_hits() const {
  return contains(names_, "often") || contains(names_, "rarely");
}

Strategies::Choice Strategies::choose(Search& search, int model, Rng& rng) const {
  Choice choice;
  auto& guide = search.guide();
  const auto push = [&](const Items& among, std::size_t count, float sign) {
    for (const auto i : rng.sample(among.size(), std::min(count, among.size())))
      choice.pushes.push_back({among[i], sign});
  };
  for (std::size_t index = 0; const auto& name : names_) {
    const auto share = (goals_ + names_.size() - ++index) / names_.size();
    const auto& map = *guide.coverage(model).neurons;
    // A goal that excludes others stands alone, as long as `share` separate neurons would be.
    const auto count = guide.criterion().goals_add_up ? share : 1;
    const float weight = std::sqrt(static_cast<float>(share) / static_cast<float>(count));
    if (name == "weights") {
      push(heaviest(search.graph(model), map), share, 1);
    } else if (name == "threshold") {
      // Both halves move away from the threshold, as in the authors' code.
      push(scaled_within(map.layout, guide.activations(model), threshold_, threshold_ + 0.25),
           (share + 1) / 2, 1);
      push(scaled_within(map.layout, guide.activations(model), threshold_ - 0.2, threshold_),
           share / 2, -1);
    } else if (name == "uncovered") {
      for (std::size_t i = 0; i < count; ++i) {
        auto goal = guide.pick(model, rng);
        const auto same = [&](const Aim& aim) { return goal && aim.goal.item == goal->item; };
        if (goal && std::ranges::none_of(choice.aims, same))
          choice.aims.push_back({model, std::move(*goal), weight});
      }
    } else {
      for (const auto item : by_hits(guide.coverage(model), name == "often", count, rng))
        choice.aims.push_back({model, {item}, weight});
    }
  }
  return choice;
}

}  // namespace dxrun
