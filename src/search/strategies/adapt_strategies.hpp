#pragma once

#include <array>
#include <deque>

#include "base/rng.hpp"
#include "coverage/bitmap.hpp"
#include "search/neuron_map.hpp"

// How ADAPT (Lee et al. 2020) chooses neurons, and learns to.
namespace dxrun::adapt {

// A weight for each feature that a neuron may have.
inline constexpr std::size_t kFeatures = 29;
using Strategy = std::array<float, kFeatures>;

// What is known of a model's neurons in the search of one seed.
class NeuronFeatures {
 public:
  NeuronFeatures(const Graph& graph, const NeuronMap& map);

  std::size_t size() const { return neurons_.size(); }
  // Counts the neurons that an input covered.
  void add(std::span<const std::size_t> neurons, bool adversarial);
  // Those whose features weigh most. Among equals the lower index wins.
  std::vector<std::size_t> choose(const Strategy& strategy, std::size_t count) const;

 private:
  struct Neuron {
    std::array<std::uint8_t, 3> fixed{};  // its features of depth, weight and kind of layer
    std::uint32_t hits = 0;
    bool hit_by_adversarial = false;
  };

  std::vector<Neuron> neurons_;  // without a final softmax
  std::size_t inputs_ = 0;
};

// The strategies to try: random ones at first, and then offspring of those that covered most.
class Population {
 public:
  // One that does not learn draws every generation at random.
  Population(Rng rng, bool learns);

  const Strategy& current() const { return waiting_.front(); }
  // Ends the current strategy's episode, in which its inputs covered these neurons.
  void record(Bitmap covered);

 private:
  struct Record {
    Strategy strategy;
    Bitmap covered;
  };

  std::vector<Strategy> parents() const;
  void draw();
  void breed();

  Rng rng_;
  bool learns_;
  std::deque<Strategy> waiting_;
  std::deque<Record> records_;
};

}  // namespace dxrun::adapt
