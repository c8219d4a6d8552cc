#pragma once

#include "config/plug_in.hpp"
#include "input/dataset.hpp"

namespace dxrun {

// A model's estimate of whether an input still resembles the data. It has no vote.
class Validity {
 public:
  virtual ~Validity() = default;

  // Trains on most of the data, and sets the threshold on the rest. Returns all that load() needs.
  virtual std::vector<float> fit(const Dataset& data) const = 0;
  // Returns false where the numbers do not fit.
  virtual bool load(std::span<const float> numbers) = 0;
  // Above 1, the input counts as invalid. `gradient`, unless empty, gets the derivative by the
  // input.
  virtual float strangeness(std::span<const float> input, std::span<float> gradient) const = 0;
};

// "none" is registered and makes a null one.
const Registry<Validity, InputSpace>& validities();

}  // namespace dxrun
