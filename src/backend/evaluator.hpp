#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "model/graph.hpp"

namespace dxrun {

// Two logits closer than this may change places on another back end or machine.
inline constexpr float kFloatNoise = 1e-4F;

// The same for these models, where dxrun simulates the precision of some.
inline float noise_among(const Models& models, float of_kernels = kFloatNoise) {
  for (const auto& model : models) of_kernels = std::max(of_kernels, model->noise);
  return of_kernels;
}

// One summand of an objective: weight times a channel's mean, or times one element. For a dense
// layer the two are the same. Any smooth objective can be put this way through its derivative.
struct Term {
  int model = 0;
  TensorId tensor = 0;
  int index = 0;
  float weight = 0;
  bool element = false;

  bool operator==(const Term&) const = default;
};

struct ChannelSummary {
  float mean = 0;  // never outside [low, high]; NaN or infinite if any element is
  float low = 0;
  float high = 0;
};

struct GradientRequest {
  std::span<const Term> objective;
  // It is by the input, in its layout and per data unit, or for a text as gradient_starts() says.
  // An empty one asks for nothing.
  std::span<float> gradient;
};

// The tensors of the last forward pass.
class Readout {
 public:
  virtual ~Readout() = default;

  virtual void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) = 0;
  virtual ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) = 0;
  // What to read for a model's answer. It may be no tensor of the graph.
  virtual TensorId answer_of(const Graph& graph) const { return graph.answer(); }
  // More where the kernels round more than direct sums do.
  virtual float float_noise() const { return kFloatNoise; }
};

// Runs a set of models on a fixed number of slots. What one slot computes never depends on what
// the others hold.
class Evaluator : public Readout {
 public:
  virtual std::size_t slots() const = 0;
  // One input per slot; an empty one leaves its slot idle.
  virtual void forward(std::span<const std::span<const float>> inputs) = 0;
  // Through the last forward pass.
  virtual void backward(std::span<const GradientRequest> requests) = 0;
  // Lets the tensors of the last pass go.
  virtual void forget() {}
};

using EvaluatorFactory = std::function<std::unique_ptr<Evaluator>(const Models&)>;

}  // namespace dxrun
