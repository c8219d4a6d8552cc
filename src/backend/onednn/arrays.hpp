#pragma once

#include <vector>

#include "backend/onednn/pool.hpp"

namespace dxrun::onednn {

using ArrayId = int;

// The memory behind one tensor, or behind several that only reshape or transpose each other.
struct Array {
  std::size_t size = 0;
  bool has_gradient = false;
  bool is_constant = false;
  // Its only reader may leave the gradient in bf16, which its maker would round it to anyway.
  bool takes_bf16 = false;

  Buffer values;  // null until they are computed, and after their last use
  int uses = 0;   // by the steps still to run, and by whoever wants the values afterwards

  std::vector<Buffer> gradient;  // summands, each laid out like the values
  Buffer bf16_gradient;          // in place of those
};

class Arrays {
 public:
  explicit Arrays(Pool& from) : pool{from} {}

  ArrayId add(Array array);
  ArrayId count() const { return static_cast<ArrayId>(arrays_.size()); }
  Array& operator[](ArrayId id) { return arrays_[id]; }

  const float* values(ArrayId id) const { return arrays_[id].values.get(); }
  // Gives the array a buffer for its values.
  float* make(ArrayId id);
  // Counts one use off, and lets the values go after the last.
  void release(ArrayId id);

  void add_gradient(ArrayId id, Buffer summand);
  // A buffer for a further summand of the gradient, which the caller must fill.
  float* new_gradient(ArrayId id);
  // A summand of the gradient that the caller adds to.
  float* gradient_to_add_to(ArrayId id);
  // The whole gradient, which the array then forgets.
  Buffer take_gradient(ArrayId id, bool as_bf16 = false);

  Pool& pool;

 private:
  void sum_gradient(Array& array);

  std::vector<Array> arrays_;
};

// One or more nodes of a graph, as they are computed.
class Step {
 public:
  virtual ~Step() = default;

  // Makes at least those outputs that have uses.
  virtual void forward(Arrays& arrays) = 0;
  // Takes the gradients of the outputs, and adds to those of the inputs.
  virtual void backward(Arrays& arrays) = 0;

  std::vector<ArrayId> inputs;
  std::vector<ArrayId> outputs;
  std::vector<ArrayId> saved;  // the inputs and outputs whose values backward() reads
  bool wants_bf16 = false;     // for the gradient of its output
};

}  // namespace dxrun::onednn
