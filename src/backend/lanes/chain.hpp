#pragma once

#include <array>

#include "backend/evaluator.hpp"
#include "backend/lanes/buffer.hpp"
#include "backend/lanes/weights.hpp"

namespace dxrun::lanes {

struct LaneTerm {
  std::size_t lane;
  Term term;
};

// Gradients pass back and forth between two buffers, which all models share to stay in cache.
using Scratch = std::array<Buffer, 2>;

// One model, run node by node.
class Chain {
 public:
  // `input` must outlive the chain.
  Chain(const Graph& graph, const Kernels& kernels, const float* input);

  // The floats that each scratch buffer must hold.
  std::size_t scratch_size() const;

  void forward();
  void read(std::size_t lane, TensorId tensor, std::span<float> values) const;
  ChannelSummary summarise(std::size_t lane, TensorId tensor, int channel);
  // Returns the gradient by the input, which lies in `scratch`. `terms` is not empty.
  const float* backward(std::span<const LaneTerm> terms, Scratch& scratch) const;

 private:
  struct Step {
    Buffer storage;
    const float* values = nullptr;
    // A ReLU before a pool is never stored: `values` are its input, and readers rectify them.
    bool deferred_relu = false;
    Buffer choice;
    PackedLayer forward;
    PackedLayer backward;
    Buffer summaries;
    std::vector<std::uint64_t> summarised;  // the pass that each channel's summary is from
  };

  void apply(const Node& node, const PackedLayer& layer, const float* in, float* out) const;
  void add_term(const LaneTerm& term, float* gradient) const;
  // Turns the gradient of a node's output into that of its input. May swap the two buffers.
  void step_back(TensorId id, float*& gradient, float*& spare) const;

  const Graph& graph_;
  const Kernels& kernels_;
  std::vector<Step> steps_;
  std::uint64_t pass_ = 0;
};

}  // namespace dxrun::lanes
