#include "search/strategies/adapt_strategies.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "search/noise.hpp"

namespace dxrun::adapt {
namespace {

// The first feature of each group, in the authors' order.
constexpr std::size_t kByDepth = 0;
constexpr std::size_t kByWeight = 4;
constexpr std::size_t kByKind = 10;
constexpr std::size_t kAdversarial = 17;
constexpr std::size_t kUncovered = 18;
constexpr std::size_t kByHits = 19;

constexpr float kLargestWeight = 5;
constexpr std::size_t kPopulation = 100;
constexpr std::size_t kParents = 50;
constexpr std::size_t kRecords = 300;

// Batch norms (0) and activations (4) are no layers of their own here.
std::size_t kind_of(const Node& origin) {
  if (origin.op == Op::kMaxPool || origin.op == Op::kAveragePool || origin.op == Op::kReduce)
    return 1;
  if (origin.is_weighted()) return origin.op == Op::kConv ? 2 : 3;
  return origin.op == Op::kBinary ? 5 : 6;
}

template <class Key>
std::vector<std::size_t> highest_first(std::size_t count, Key key) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, key);
  return order;
}

}  // namespace

NeuronFeatures::NeuronFeatures(const Graph& graph, const NeuronMap& map) {
  std::span layers{map.layout.layers};
  if (layers.size() > 1 && layers.back().role == NeuronLayer::Role::kSoftmax)
    layers = layers.first(layers.size() - 1);
  std::vector<double> mean_weights;
  for (std::size_t index = 0; index < layers.size(); ++index) {
    const auto& origin = graph[map.sources[index].origin];
    const std::size_t channels = origin.shape.channels;
    const auto fan_in = origin.weights.size() / channels;
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const auto weights = std::span{origin.weights}.subspan(channel * fan_in, fan_in);
      mean_weights.resize(mean_weights.size() + (layers[index].size / channels),
                          std::accumulate(weights.begin(), weights.end(), 0.0) /
                              static_cast<double>(std::max<std::size_t>(fan_in, 1)));
    }
    neurons_.resize(mean_weights.size(),
                    {{static_cast<std::uint8_t>(kByDepth + (4 * index / layers.size())), 0,
                      static_cast<std::uint8_t>(kByKind + kind_of(origin))}});
  }
  const auto count = neurons_.size();
  for (std::size_t rank = 0;
       const auto neuron : highest_first(count, [&](std::size_t i) { return mean_weights[i]; }))
    neurons_[neuron].fixed[1] = kByWeight + std::min<std::size_t>(10 * rank++ / count, 5);
}

void NeuronFeatures::add(std::span<const std::size_t> neurons, bool adversarial) {
  ++inputs_;
  for (const auto index : neurons) {
    if (index >= neurons_.size()) continue;
    ++neurons_[index].hits;
    neurons_[index].hit_by_adversarial |= adversarial;
  }
}

std::vector<std::size_t> NeuronFeatures::choose(const Strategy& strategy, std::size_t count) const {
  const auto covered =
      std::ranges::count_if(neurons_, [](const Neuron& one) { return one.hits > 0; });
  std::vector<float> scores(neurons_.size());
  for (std::ptrdiff_t rank = 0;
       const auto index :
       highest_first(neurons_.size(), [&](std::size_t i) { return neurons_[i].hits; })) {
    const auto& [fixed, hits, hit_by_adversarial] = neurons_[index];
    for (const auto feature : fixed) scores[index] += strategy[feature];
    if (inputs_ < 2) continue;  // the others begin with the first step
    if (hit_by_adversarial) scores[index] += strategy[kAdversarial];
    scores[index] += strategy[hits == 0 ? kUncovered : kByHits + (10 * rank++ / covered)];
  }
  auto chosen = highest_first(scores.size(), [&](std::size_t i) { return scores[i]; });
  chosen.resize(std::min(count, chosen.size()));
  return chosen;
}

Population::Population(Rng rng, bool learns) : rng_{rng}, learns_{learns} { draw(); }

void Population::draw() {
  waiting_.resize(kPopulation);
  for (auto& strategy : waiting_) {
    for (auto& weight : strategy) weight = rng_.uniform(-kLargestWeight, kLargestWeight);
  }
}

void Population::record(Bitmap covered) {
  records_.push_back({waiting_.front(), std::move(covered)});
  if (records_.size() > kRecords) records_.pop_front();
  waiting_.pop_front();
  if (waiting_.empty() && learns_) breed();
  if (waiting_.empty()) draw();
}

// Greedily those that add most to the union, and then those that covered most.
std::vector<Strategy> Population::parents() const {
  std::vector<Strategy> chosen;
  std::vector<std::uint64_t> united(records_.front().covered.words().size());
  const auto gain = [&](const Record& record) {
    int added = 0;
    for (std::size_t i = 0; const auto word : record.covered.words())
      added += std::popcount(word & ~united[i++]);
    return added;
  };
  while (chosen.size() < kParents) {
    const auto& best = *std::ranges::max_element(records_, {}, gain);
    if (gain(best) == 0) break;
    for (std::size_t i = 0; const auto word : best.covered.words()) united[i++] |= word;
    chosen.push_back(best.strategy);
  }
  for (const auto index :
       highest_first(records_.size(), [&](std::size_t i) { return records_[i].covered.count(); })) {
    if (chosen.size() < kParents) chosen.push_back(records_[index].strategy);
  }
  return chosen;
}

void Population::breed() {
  const auto chosen = parents();
  const auto first = rng_.sample(kParents, kParents);
  const auto second = rng_.sample(kParents, kParents);
  for (std::size_t i = 0; i < kPopulation; ++i) {
    auto& child = waiting_.emplace_back();
    draw_noise(rng_, child);
    for (std::size_t feature = 0; feature < kFeatures; ++feature) {
      const auto& parent = chosen[(rng_.below(2) == 0 ? first : second)[i % kParents]];
      child[feature] =
          std::clamp(parent[feature] + child[feature], -kLargestWeight, kLargestWeight);
    }
  }
}

}  // namespace dxrun::adapt
