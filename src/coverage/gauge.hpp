#pragma once

#include "coverage/criterion.hpp"

namespace dxrun {

// Uniformly among the uncovered items, or among all where none is left.
std::size_t pick_item(const Bitmap& covered, Rng& rng);

// The usual kind of criterion, calibrated on one model: a list of items that single inputs cover.
// Where it is layered, each neuron has equally many items, in a row.
class Gauge : public CalibratedCriterion {
 public:
  virtual std::size_t items() const = 0;
  // As Suite::steer.
  virtual double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const = 0;

  virtual std::optional<std::size_t> pick(const Bitmap& covered, const Activations& /*now*/,
                                          Rng& rng) const {
    return pick_item(covered, rng);
  }
  // How many items count as covered with this one.
  virtual std::size_t worth(std::size_t /*item*/) const { return 1; }
};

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
