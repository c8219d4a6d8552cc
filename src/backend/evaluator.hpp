#pragma once

#include <memory>
#include <span>
#include <vector>

#include "model/graph.hpp"

namespace dxrun {

// One summand of an objective: weight times a channel's mean, or times one element. For a dense
// layer the two are the same. Any smooth objective can be put this way through its derivative.
struct Term {
  int model = 0;
  TensorId tensor = 0;
  int index = 0;
  float weight = 0;
  bool element = false;
};

struct ChannelSummary {
  float mean = 0;  // never outside [low, high]; NaN or infinite if any element is
  float low = 0;
  float high = 0;
};

struct GradientRequest {
  std::span<const Term> objective;
  std::span<float>
      gradient;  // by the input, in its layout and per data unit; empty: slot not asking
};

// Runs a set of models on a fixed number of slots. What one slot computes never depends on what
// the others hold.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual std::size_t slots() const = 0;
  // One input per slot; an empty one leaves its slot idle.
  virtual void forward(std::span<const std::span<const float>> inputs) = 0;
  // These three refer to the last forward pass.
  virtual void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) = 0;
  virtual ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) = 0;
  virtual void backward(std::span<const GradientRequest> requests) = 0;
};

}  // namespace dxrun
