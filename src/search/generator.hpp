#pragma once

#include "config/plug_in.hpp"
#include "search/mode.hpp"
#include "search/routine.hpp"

namespace dxrun {

class Search;

class Generator {
 public:
  virtual ~Generator() = default;

  // Searches from one seed. It may be destroyed at any co_await, when the budget runs out.
  virtual Routine search(Search& search) const = 0;
  // What the constraint's defaults follow.
  virtual Mode mode() const { return Mode::kSound; }
  // False where an arm's inputs are its seeds themselves.
  virtual bool changes_seeds() const { return true; }
  // Whether the domain's constraint applies where the experiment names none.
  virtual bool constrained_by_default() const { return true; }
};

struct GeneratorContext {
  std::size_t models = 0;
  bool probabilities = true;  // every model ends in a softmax
};

const Registry<Generator, GeneratorContext>& generators();

}  // namespace dxrun
