#pragma once

#include "backend/evaluator.hpp"
#include "backend/lanes/arena.hpp"
#include "backend/lanes/weights.hpp"

namespace dxrun::lanes {

struct LaneTerm {
  std::size_t lane;
  Term term;
};

// Gradients pass back and forth between these buffers, which all models share to stay in cache.
struct Scratch {
  Scratch(Arena& arena, std::size_t size)
      : gradient{arena.allocate(size)}, spare{arena.allocate(size)}, extra{arena.allocate(size)} {}

  float* gradient;
  float* spare;
  float* extra;
};

// One model, run node by node.
class Chain {
 public:
  // All arguments must outlive the chain.
  Chain(const Graph& graph, const Kernels& kernels, const float* input, Arena& arena);
  // After the graph's weights have changed.
  void pack_weights();

  // The floats that each scratch buffer must hold.
  std::size_t scratch_size() const;

  void forward();
  void read(std::size_t lane, TensorId tensor, std::span<float> values);
  ChannelSummary summarise(std::size_t lane, TensorId tensor, int channel);
  // Returns the gradient by the input, which lies in `scratch`. `terms` is not empty.
  const float* backward(std::span<const LaneTerm> terms, Scratch scratch);

  // For training, which walks back by itself. `values` is not for a ReLU that a pool follows.
  const float* values(TensorId tensor) const { return steps_[tensor].values; }
  // Turns scratch.gradient from that of a node's output into that of its input.
  void step_back(TensorId id, Scratch& scratch) const;

 private:
  struct Step {
    float* storage = nullptr;
    const float* values = nullptr;
    // A ReLU before a pool is never stored: `values` are its input, and readers rectify them.
    bool deferred_relu = false;
    bool halved = false;  // a convolution that is computed with its ReLU and pool
    float* choice = nullptr;
    PackedLayer forward;
    PackedLayer backward;
    PackedUnpool unpool;  // empty where that kernel does not apply
    float* summaries = nullptr;
    std::vector<std::uint64_t> summarised;  // the pass that each channel's summary is from
  };

  void compute_to(TensorId tensor);
  void apply(const Node& node, const PackedLayer& layer, const float* in, float* out) const;
  // `gradient` starts at element `origin` of the term's tensor.
  void add_term(const LaneTerm& term, float* gradient, std::size_t origin = 0) const;
  bool unpools(TensorId conv) const { return conv >= 0 && !steps_[conv].unpool.tables.empty(); }
  // Steps back through a pool, its ReLU and their convolution at once.
  void unpool(TensorId conv, std::span<const LaneTerm> terms, Scratch& scratch) const;

  const Graph& graph_;
  const Kernels& kernels_;
  std::vector<Step> steps_;
  std::uint64_t pass_ = 0;
  TensorId computed_ = 0;  // in this pass
};

}  // namespace dxrun::lanes
