#pragma once

#include <memory>
#include <optional>

#include "base/rng.hpp"
#include "base/table.hpp"
#include "coverage/bitmap.hpp"
#include "coverage/neurons.hpp"

namespace dxrun {

// What one input means to a criterion, whatever suite it joins.
struct Observation {
  std::vector<std::size_t> items;  // that it covers on its own
  std::vector<float> record;       // what a suite keeps of it, where items are not enough
  double surprise = kNoValue;      // for criteria that give each input a score

  void clear() {
    items.clear();
    record.clear();
    surprise = kNoValue;
  }
};

struct Score {
  double covered = 0;
  std::uint64_t total = 0;  // 0 where the criterion has no upper bound, or the model no items

  double share() const { return total == 0 ? kNoValue : covered / static_cast<double>(total); }
};

// What guidance aims at.
struct Goal {
  std::size_t item = 0;
  std::vector<float> anchor;  // what was frozen when it was chosen
};

// The derivative of a guidance objective by one neuron.
struct NeuronTerm {
  std::size_t neuron = 0;
  float weight = 0;
  bool before_relu = false;
};
using NeuronTerms = std::vector<NeuronTerm>;

// It holds where `sign` times a neuron's value exceeds `bound`.
struct LinearConstraint {
  std::size_t neuron = 0;
  float sign = 1;
  double bound = 0;
  bool before_relu = false;
};

// What a criterion that is calibrated on a model says, whatever has been covered. It is only ever
// given activations that are finite.
class CalibratedCriterion {
 public:
  virtual ~CalibratedCriterion() = default;

  // `out` is clear.
  virtual void observe(const Activations& activations, Observation& out) const = 0;
  // The same, for criteria that are quicker on many at once.
  virtual void observe_each(std::span<const Activations* const> inputs,
                            std::span<Observation> out) const {
    for (std::size_t i = 0; i < inputs.size(); ++i) observe(*inputs[i], out[i]);
  }
  // What an input must meet to cover the item, after `now` where pairs count. Empty where that is
  // out of reach, or not linear.
  virtual std::vector<LinearConstraint> linear_constraints(std::size_t /*item*/,
                                                           const Activations& /*now*/) const {
    return {};
  }
  // What users should know about the calibration, such as dead neurons.
  virtual std::string remark() const { return ""; }
  // Those of neurons that are constant on the profile, which nearly any input covers.
  virtual std::size_t dead_items() const { return 0; }
};

// One criterion's coverage of one model by the inputs added so far.
class Suite : public CalibratedCriterion {
 public:
  // A suite that starts from this one, which must outlive it and stay unchanged meanwhile.
  virtual std::unique_ptr<Suite> branch() const = 0;
  virtual void add(const Observation& observation) = 0;

  // By how much add() would raise the score.
  virtual double gain(const Observation& observation) const {
    const auto grown = branch();
    grown->add(observation);
    return grown->score().covered - score().covered;
  }
  // For an empty suite: the score that it would have with these inputs.
  virtual Score score_with(std::span<const Observation* const> inputs) const {
    const auto grown = branch();
    for (const auto* input : inputs) grown->add(*input);
    return grown->score();
  }

  // The default is the sum over the layers.
  virtual Score score() const {
    Score sum;
    for (const auto& layer : by_layer())
      sum = {sum.covered + layer.covered, sum.total + layer.total};
    return sum;
  }
  // One for each layer of the layout; none where the criterion pools its layers.
  virtual std::vector<Score> by_layer() const { return {}; }
  // Null where the criterion has no list of items.
  virtual const Bitmap* bitmap() const { return nullptr; }
  // Roughly what it holds beyond what its parent does, for `dxrun check`.
  virtual std::size_t bytes() const = 0;

  // Returns nothing where no guidance is possible. The default suits a criterion with one goal.
  virtual std::optional<Goal> pick(const Activations& /*now*/, Rng& /*rng*/) const {
    return Goal{};
  }
  // Returns the objective whose ascent leads to the goal, and appends its derivative.
  virtual double steer(const Goal& goal, const Activations& now, NeuronTerms& terms) const = 0;
};

}  // namespace dxrun
