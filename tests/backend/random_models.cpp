#include "backend/random_models.hpp"

#include <algorithm>
#include <utility>

#include "support.hpp"

namespace dxrun::test {
namespace {

// Half of the convolutions have the shapes that the unrolled kernels serve.
Axis random_axis(Rng& rng, int input, bool usual) {
  if (usual) {
    const int size = rng.below(2) == 0 ? 3 : 5;
    const int padding = input >= size && rng.below(3) == 0 ? 0 : size / 2;
    return {size, 1, padding, padding};
  }
  const int size = between(rng, 1, std::min(input, 5));
  return {size, between(rng, 1, 3), between(rng, 0, size - 1), between(rng, 0, size - 1)};
}

// Residual blocks of every kind that lanes runs, at any width and size.
class ResidualBuilder {
 public:
  ResidualBuilder(Shape input, Rng rng) : graph_{input}, rng_{rng} {}

  std::shared_ptr<const Model> build() && {
    graph_.divide(255);
    TensorId x = conv(graph_.last(), between(rng_, 1, 20), 3, 1);
    for (int count = between(rng_, 1, 4); count > 0; --count) x = block(x);
    const auto channels = graph_[x].shape.channels;
    if (const auto head = rng_.below(3); head < 2) {
      graph_.add({.op = Op::kReduce,
                  .attributes = Reduction{head == 0 ? Function::kMean : Function::kMaximum, {2, 3}},
                  .operands = {x},
                  .dims = {1, channels, 1, 1}});
    }
    graph_.flatten();
    graph_.dense("logits", between(rng_, 2, 13));
    if (rng_.below(2) == 0) graph_.softmax();
    return with_random_weights(graph_, rng_);
  }

 private:
  TensorId like(TensorId x, Op op, Node::Attributes attributes = {}) {
    return graph_.add(
        {.op = op, .attributes = std::move(attributes), .operands = {x}, .dims = graph_[x].dims});
  }
  TensorId as_layer(TensorId x) {
    if (rng_.below(4) != 0) graph_.add_layer({std::to_string(x), x, -1, x});
    return x;
  }
  TensorId relu(TensorId x) { return as_layer(like(x, Op::kRelu)); }

  TensorId conv(TensorId x, int filters, int size, int stride, int dilation = 1) {
    const int padding = dilation * (size - 1);
    const Axis axis{size, stride, padding / 2, padding - (padding / 2), dilation};
    const auto in = graph_[x].shape;
    Node node{.op = Op::kConv,
              .attributes = Convolution{{axis, axis}},
              .operands = {x},
              .dims = {1, filters, axis.output(in.height), axis.output(in.width)}};
    node.weights.resize(std::size_t{1} * filters * in.channels * size * size);
    node.bias.resize(filters);
    return as_layer(graph_.add(std::move(node)));
  }

  TensorId batch_norm(TensorId x) {
    Affine affine;
    for (int channel = 0; channel < graph_[x].shape.channels; ++channel) {
      affine.centres.push_back(rng_.uniform(-0.2F, 0.2F));
      affine.scales.push_back(rng_.uniform(0.5F, 2));
    }
    return like(x, Op::kAffine, affine);
  }

  TensorId subsample_and_pad(TensorId x, int stride, int channels) {
    for (const int axis : {2, 3}) {
      auto dims = graph_[x].dims;
      Gather gather{axis};
      for (int i = 0; i < dims[axis]; i += stride) gather.indices.push_back(i);
      dims[axis] = std::ssize(gather.indices);
      x = graph_.add({.op = Op::kGather, .attributes = gather, .operands = {x}, .dims = dims});
    }
    auto dims = graph_[x].dims;
    const auto extra = channels - std::exchange(dims[1], channels);
    return graph_.add({.op = Op::kPad,
                       .attributes = Pad{{0, extra / 2, 0, 0}, {0, extra - (extra / 2), 0, 0}},
                       .operands = {x},
                       .dims = dims});
  }

  TensorId concatenated(TensorId a, TensorId b) {
    auto dims = graph_[a].dims;
    dims[1] += graph_[b].dims[1];
    return graph_.add(
        {.op = Op::kConcat, .attributes = Concat{}, .operands = {a, b}, .dims = dims});
  }

  TensorId pooled(TensorId x) {
    const Window window{{3, 1, 1, 1}, {2, 1, 0, 1}};
    if (rng_.below(2) == 0) return as_layer(like(x, Op::kMaxPool, window));
    return like(x, Op::kAveragePool,
                AveragePool{window, std::vector(graph_[x].shape.area(), 0.2F)});
  }

  TensorId block(TensorId x) {
    const bool reshapes = rng_.below(2) == 0;
    const bool preactivates = rng_.below(3) == 0;
    const int stride = reshapes ? between(rng_, 1, 3) : 1;
    const int width = graph_[x].shape.channels + (reshapes ? between(rng_, 0, 9) : 0);
    TensorId y = preactivates ? relu(batch_norm(x)) : x;
    if (reshapes || rng_.below(4) != 0) {
      const int size = rng_.below(2) == 0 ? 3 : between(rng_, 1, 5);
      y = relu(conv(y, between(rng_, 1, 20), size, stride, rng_.below(6) == 0 ? 2 : 1));
    }
    y = conv(y, width, rng_.below(4) == 0 ? 1 : 3, 1);
    if (reshapes)
      x = rng_.below(2) == 0 ? conv(x, width, 1, stride) : subsample_and_pad(x, stride, width);
    if (rng_.below(2) == 0) std::swap(x, y);
    const auto sum = like(y, Op::kBinary, Binary{});
    graph_[sum].operands.push_back(x);
    const auto out = preactivates ? as_layer(sum) : relu(sum);
    const auto extra = rng_.below(6);
    return extra == 0 ? pooled(out) : extra == 1 ? concatenated(out, x) : out;
  }

  Graph graph_;
  Rng rng_;
};

}  // namespace

std::shared_ptr<const Model> random_chain(Shape input, Rng rng) {
  Graph graph{input};
  graph.divide(255);
  const auto window = [&](bool usual) {
    const auto shape = graph[graph.last()].shape;
    return Window{random_axis(rng, shape.height, usual), random_axis(rng, shape.width, usual)};
  };
  if (input.width % 14 == 0 && input.height % 2 == 0) {  // the block that has a fused backward pass
    graph.conv("fused", between(rng, 1, 5),
               {rng.below(2) == 0 ? Axis{5, 1, 2, 2} : Axis{4, 1, 0, 3}, {5, 1, 2, 2}});
    graph.relu();
    graph.max_pool({{2, 2}, {2, 2}});
  }
  for (int block = between(rng, 0, 3); block > 0; --block) {
    const int filters = between(rng, 1, 5);
    graph.conv("conv" + std::to_string(block), filters, window(rng.below(2) == 0));
    if (rng.below(4) != 0) graph.relu();
    const auto shape = graph[graph.last()].shape;
    const auto pool = rng.below(3);
    if (pool == 0) graph.max_pool(window(false));
    if (pool == 1 && shape.height > 1 && shape.width > 1) graph.max_pool({{2, 2}, {2, 2}});
  }
  graph.flatten();
  graph.dense("hidden", between(rng, 1, 30));
  graph.relu();
  graph.dense("logits", between(rng, 2, 13));
  graph.softmax();
  return with_random_weights(graph, rng);
}

std::shared_ptr<const Model> random_residual_network(Shape input, Rng rng) {
  return ResidualBuilder{input, rng}.build();
}

}  // namespace dxrun::test
