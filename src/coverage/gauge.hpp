#pragma once

#include "coverage/criterion.hpp"

namespace dxrun {

// The usual kind of criterion, calibrated on one model: a list of items that single inputs cover.
// Where it is layered, each neuron has equally many items, in a row.
class Gauge {
 public:
  virtual ~Gauge() = default;

  virtual std::size_t items() const = 0;
  virtual void observe(const Activations& activations, Observation& out) const = 0;
  // As Suite::steer.
  virtual double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const = 0;

  // As Suite::observe_each.
  virtual void observe_each(std::span<const Activations* const> inputs,
                            std::span<Observation> out) const {
    for (std::size_t i = 0; i < inputs.size(); ++i) observe(*inputs[i], out[i]);
  }
  // As Suite::linear_constraints.
  virtual std::vector<LinearConstraint> linear_constraints(std::size_t /*item*/,
                                                           const Activations& /*now*/) const {
    return {};
  }
  // By default, pick_item().
  virtual std::optional<std::size_t> pick(const Bitmap& covered, const Activations& now,
                                          Rng& rng) const;
  // How many items count as covered with this one.
  virtual std::size_t worth(std::size_t /*item*/) const { return 1; }
  virtual std::string remark() const { return ""; }
  virtual std::size_t dead_items() const { return 0; }
};

// Uniformly among the uncovered items, or among all where none is left.
std::size_t pick_item(const Bitmap& covered, Rng& rng);

// The simplest guidance: a neuron's value times `sign`.
double push(std::size_t neuron, float sign, const Activations& now, NeuronTerms& terms);

std::unique_ptr<Suite> suite_of(std::shared_ptr<const Gauge> gauge, const NeuronLayout* layers);

// For a gauge whose constructor takes the subject and then `settings`.
template <class OwnGauge, class... Settings>
std::unique_ptr<Criterion> gauged_by(const Traits& traits, const Settings&... settings) {
  const auto start = [=](const Subject& subject) {
    return suite_of(std::make_shared<const OwnGauge>(subject, settings...),
                    traits.layered ? &subject.layout : nullptr);
  };
  return std::make_unique<Criterion>(Criterion{traits, start});
}

}  // namespace dxrun
