#include "backend/onednn/steps.hpp"
#include "backend/onednn/windows.hpp"

namespace dxrun::onednn {
namespace {

// Visits each place of the output, by its number, with the cells that it pools.
template <class Value, class Visit>
void for_windows(const Node& pool, const Dims& input, Value* image, Visit visit) {
  const auto window = pool.window();
  for (Index y = 0, place = 0; y < pool.dims[2]; ++y) {
    const Overlap rows{window.rows, input[2], y};
    for (Index x = 0; x < pool.dims[3]; ++x)
      visit(place++, cells_of(image, input, rows, {window.columns, input[3], x}));
  }
}

class MaxPoolStep final : public Step {
 public:
  MaxPoolStep(const Node& node, const View& x, ArrayId y, ArrayId winners)
      : node_{node}, input_{x.dims} {
    inputs = {x.array};
    outputs = {y, winners};
    saved = {winners};
  }

  void forward(Arrays& arrays) override {
    float* y = arrays.make(outputs[0]);
    float* winners = arrays.make(outputs[1]);
    for_windows(node_, input_, arrays.values(inputs[0]), [&](Index place, auto cells) {
      kernels().max_pool(cells, y + (place * cells.channels), winners + (place * cells.channels));
    });
  }

  void backward(Arrays& arrays) override {
    const auto dy = arrays.take_gradient(outputs[0]);
    const float* winners = arrays.values(outputs[1]);
    float* dx = arrays.new_gradient(inputs[0]);
    Clearer clearer{dx, elements_of(input_)};
    for_windows(node_, input_, dx, [&](Index place, auto cells) {
      const auto first = place * cells.channels;
      clearer.reach(cells);
      kernels().max_pool_backward(winners + first, dy.get() + first, cells);
    });
    clearer.finish();
  }

 private:
  const Node& node_;
  Dims input_;
};

class AveragePoolStep final : public Step {
 public:
  AveragePoolStep(const Node& node, const View& x, ArrayId y) : node_{node}, input_{x.dims} {
    inputs = {x.array};
    outputs = {y};
  }

  void forward(Arrays& arrays) override {
    float* y = arrays.make(outputs[0]);
    std::fill_n(y, node_.shape.size(), 0.0F);
    for_windows(node_, input_, arrays.values(inputs[0]), [&](Index place, auto cells) {
      for (Index row = 0; row < cells.rows; ++row) {
        kernels().move(cells.columns, cells.channels,
                       {cells.first + (row * cells.row_stride), cells.channels},
                       {y + (place * cells.channels), 0}, scale(place), true);
      }
    });
  }

  void backward(Arrays& arrays) override {
    const auto dy = arrays.take_gradient(outputs[0]);
    for_windows(node_, input_, arrays.gradient_to_add_to(inputs[0]), [&](Index place, auto cells) {
      for (Index row = 0; row < cells.rows; ++row) {
        kernels().move(cells.columns, cells.channels, {dy.get() + (place * cells.channels), 0},
                       {cells.first + (row * cells.row_stride), cells.channels}, scale(place),
                       true);
      }
    });
  }

 private:
  float scale(Index place) const { return node_.as<AveragePool>().scales[place]; }

  const Node& node_;
  Dims input_;
};

}  // namespace

std::unique_ptr<Step> max_pool(Arrays& arrays, const Node& node, const View& x, ArrayId y) {
  return std::make_unique<MaxPoolStep>(node, x, y, arrays.add({.size = node.shape.size()}));
}

std::unique_ptr<Step> average_pool(const Node& node, const View& x, ArrayId y) {
  return std::make_unique<AveragePoolStep>(node, x, y);
}

}  // namespace dxrun::onednn
