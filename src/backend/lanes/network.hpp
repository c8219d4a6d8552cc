#pragma once

#include "backend/evaluator.hpp"
#include "backend/lanes/buffers.hpp"
#include "backend/lanes/plan.hpp"
#include "backend/lanes/weights.hpp"

namespace dxrun::lanes {

struct LaneTerm {
  std::size_t lane;
  Term term;
};

// One model, run node by node.
//
// A large tensor is dropped after its last use, since memory traffic limits the speed. The first
// question about one repeats the pass, and from then on it is kept. No bit depends on that.
class Network {
 public:
  // All arguments must outlive the network.
  Network(const Graph& graph, const Kernels& kernels, Buffer input, Buffers& buffers);
  // After the graph's weights have changed.
  void pack_weights();

  void forward();
  void read(std::size_t lane, TensorId tensor, std::span<float> values);
  ChannelSummary summarise(std::size_t lane, TensorId tensor, int channel);
  // Returns the gradient by the input, or null where the terms do not depend on it.
  Buffer backward(std::span<const LaneTerm> terms);

  // For training, which walks back by itself. `values` is not for a ReLU that a pool follows.
  const float* values(TensorId tensor) const { return steps_[plans_[tensor].home].values.get(); }
  // What has arrived so far, or zeros. It may be written to.
  float* gradient(TensorId tensor);
  // Moves a node's gradient on to its operands.
  void step_back(TensorId id);
  void drop_gradient(TensorId tensor) { steps_[tensor].gradient.reset(); }

 private:
  using Kind = NodePlan::Kind;

  struct Step {
    Buffer values;
    bool kept = false;
    Buffer gradient;
    bool passed_relu = false;   // the gradient is already that by the ReLU's input
    std::vector<LaneBits> off;  // of a ReLU
    Buffer choice;              // of a max-pool
    PackedLayer forward;
    PackedLayer backward;
    PackedUnpool unpool;  // empty where that kernel does not apply
    TiledLayer tiled_forward;
    TiledLayer tiled_backward;
    Buffer summaries;
    bool summarised_when_written = false;
    std::vector<std::uint64_t> summarised;  // otherwise, the pass that each channel's is from
  };

  std::size_t floats(TensorId tensor) const { return graph_[tensor].shape.size() * kernels_.lanes; }
  bool is_deferred_relu(TensorId id) const {
    return graph_[id].op == Op::kRelu && plans_[id].kind == Kind::kAlias;
  }
  void set_up(TensorId id);
  // Returns whether it was not kept before.
  bool keep(TensorId tensor);
  // Makes values(tensor) those of this pass.
  void require(TensorId tensor);
  void compute_to(TensorId tensor);
  // Where a node writes. That may be over `source`, if no later node reads it.
  float* output(TensorId id, TensorId source = -1);
  void compute(TensorId id);
  void compute_tiled(TensorId id);
  void apply(const Node& node, const PackedLayer& layer, const float* in, float* out) const;
  void apply(const TiledLayer& layer, const float* in, const Epilogue& epilogue);

  // `to` starts at element `origin` of the term's tensor.
  void add_term(const LaneTerm& term, float* to, std::size_t origin = 0) const;
  void add_gradient(TensorId tensor, Buffer part);
  void step_back_tiled(TensorId conv, const float* from);
  // For a node with one operand.
  Buffer gradient_by_input(TensorId id, Buffer from);
  bool unpools(TensorId conv) const { return conv >= 0 && !steps_[conv].unpool.tables.empty(); }
  // Steps back through a pool, its ReLU and their convolution at once.
  void unpool(TensorId conv, std::span<const LaneTerm> terms);

  const Graph& graph_;
  const Kernels& kernels_;
  Buffers& buffers_;
  bool direct_;  // its convolutions
  std::vector<NodePlan> plans_;
  std::vector<Step> steps_;
  bool summarising_ = false;  // as layers are written, once any summary has been asked for
  std::uint64_t pass_ = 0;
  TensorId computed_ = 0;  // in this pass
};

}  // namespace dxrun::lanes
