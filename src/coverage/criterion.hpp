#pragma once

#include <vector>

#include "base/rng.hpp"
#include "config/plug_in.hpp"
#include "coverage/bitmap.hpp"
#include "coverage/neurons.hpp"

namespace dxrun {

// A summand of the guidance objective, which the search maximises.
struct NeuronTerm {
  std::size_t neuron = 0;
  float weight = 0;
};

// A coverage criterion: a set of items for each model, which inputs cover.
class Criterion {
 public:
  virtual ~Criterion() = default;

  virtual std::size_t items(const NeuronLayout& layout) const = 0;
  // Appends the items that an input with finite activations covers.
  virtual void observe(const NeuronLayout& layout, const Activations& activations,
                       std::vector<std::size_t>& hit) const = 0;
  // Appends the terms whose ascent moves an input toward covering `item`.
  virtual void steer(std::size_t item, std::vector<NeuronTerm>& terms) const = 0;
};

// Uniformly among the uncovered items, or among all where none is left.
std::size_t pick_item(const Bitmap& covered, Rng& rng);

// "none" is registered and makes a null criterion.
const Registry<Criterion>& criteria();

}  // namespace dxrun
