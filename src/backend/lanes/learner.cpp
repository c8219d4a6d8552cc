#include <algorithm>
#include <cmath>

#include "backend/lanes/lanes.hpp"
#include "backend/lanes/network.hpp"
#include "backend/lanes/transposer.hpp"

namespace dxrun::lanes {
namespace {

// One array of a node's parameters under Adadelta (Zeiler 2012, Algorithm 1).
struct Parameters {
  explicit Parameters(std::size_t size = 0)
      : gradient(size), squared_gradient(size), squared_update(size) {}

  void update(std::span<float> values, float rate) {
    constexpr auto kRho = static_cast<float>(kAdadeltaRho);
    constexpr auto kRest = static_cast<float>(1 - kAdadeltaRho);
    constexpr auto kEpsilon = static_cast<float>(kAdadeltaEpsilon);
    // Keeps the averages of a dead unit from decaying into subnormal numbers, which are slow.
    constexpr float kFloor = 1e-30F;
    for (std::size_t i = 0; i < values.size(); ++i) {
      squared_gradient[i] =
          (kRho * squared_gradient[i]) + (kRest * gradient[i] * gradient[i]) + kFloor;
      const float change =
          std::sqrt((squared_update[i] + kEpsilon) / (squared_gradient[i] + kEpsilon)) *
          gradient[i];
      squared_update[i] = (kRho * squared_update[i]) + (kRest * change * change) + kFloor;
      values[i] -= rate * change;
    }
    std::ranges::fill(gradient, 0.0F);
  }

  std::vector<float> gradient;
  std::vector<float> squared_gradient;
  std::vector<float> squared_update;
};

class LanesLearner final : public Learner {
 public:
  LanesLearner(Graph graph, double rate, const Kernels& kernels)
      : graph_{std::move(graph)},
        rate_{static_cast<float>(rate)},
        kernels_{kernels},
        input_{buffers_.permanent(graph_[0].shape.size() * kernels.lanes)},
        network_{graph_, kernels, input_, buffers_},
        states_(graph_.nodes().size()) {
    for (const TensorId id : graph_.weighted()) {
      const auto& node = graph_[id];
      const auto [rows, columns] = node.window();
      auto padded = graph_[node.input()].shape;
      padded.height += rows.pad_before + rows.pad_after;
      padded.width += columns.pad_before + columns.pad_after;
      states_[id] = {
          Parameters{node.weights.size()}, Parameters{node.bias.size()}, padded,
          node.op == Op::kConv ? buffers_.permanent(padded.size() * kernels.lanes).get() : nullptr};
    }
  }

  void learn(const Dataset& data, std::span<const std::uint32_t> rows) override {
    const auto weighted = graph_.weighted();
    for (auto rest = rows; !rest.empty();) {
      const auto part = rest.first(std::min(kernels_.lanes, rest.size()));
      rest = rest.subspan(part.size());
      forward(data, part);
      const double weight = 1 / static_cast<double>(rows.size());
      if (graph_.output().has_classes()) {
        loss_gradient(data, part, weight);
      } else {
        error_gradient(data, part, weight);
      }
      for (TensorId id = graph_.answer(); id >= weighted.front(); --id) {
        if (!graph_[id].weights.empty()) accumulate(id);
        if (id > weighted.front()) network_.step_back(id);
      }
      network_.drop_gradient(weighted.front());
    }
    for (const TensorId id : weighted) {
      states_[id].weights.update(graph_[id].weights, rate_);
      states_[id].bias.update(graph_[id].bias, rate_);
    }
    network_.pack_weights();
  }

  const Graph& graph() override { return graph_; }

 private:
  struct State {
    Parameters weights;
    Parameters bias;
    Shape padded_shape;
    float* padded_input = nullptr;
  };

  void forward(const Dataset& data, std::span<const std::uint32_t> rows) {
    const auto size = data.shape().size();
    images_.resize(size * rows.size());
    std::vector<std::span<const float>> inputs;
    for (const auto row : rows) {
      const auto image = std::span{images_}.subspan(inputs.size() * size, size);
      data.read(row, image);
      inputs.emplace_back(image);
    }
    transposer_.into_lanes(inputs, input_.get());
    network_.forward();
  }

  // Cross-entropy's gradient by the logits is the softmax less the one-hot label.
  void loss_gradient(const Dataset& data, std::span<const std::uint32_t> rows, double weight) {
    // Far below what a float sum notices, and left in they would make subnormal products.
    constexpr double kNegligible = 1e-12;
    std::vector<float> logits(graph_[graph_.scores()].shape.size());
    float* gradient = network_.gradient(graph_.scores());
    for (std::size_t lane = 0; lane < rows.size(); ++lane) {
      network_.read(lane, graph_.scores(), logits);
      const double top = std::ranges::max(logits);
      double total = 0;
      for (const float logit : logits) total += std::exp(logit - top);
      for (int label = 0; label < std::ssize(logits); ++label) {
        const double error =
            (std::exp(logits[label] - top) / total) - (label == data.label(rows[lane]) ? 1 : 0);
        if (std::abs(error) > kNegligible)
          gradient[(label * kernels_.lanes) + lane] = static_cast<float>(weight * error);
      }
    }
  }

  void error_gradient(const Dataset& data, std::span<const std::uint32_t> rows, double weight) {
    float* gradient = network_.gradient(graph_.last());
    for (std::size_t lane = 0; lane < rows.size(); ++lane) {
      const double error = network_.values(graph_.last())[lane] - data.value(rows[lane]);
      gradient[lane] = static_cast<float>(2 * weight * error);
    }
  }

  void accumulate(TensorId id) {
    const auto& node = graph_[id];
    auto& state = states_[id];
    const auto in = graph_[node.input()].shape;
    const float* from = network_.values(node.input());
    const float* gradient = network_.gradient(id);
    kernels_.learn_bias(node.shape, gradient, state.bias.gradient.data());
    if (node.op == Op::kDense) {
      kernels_.learn_dense(in.channels, node.shape.channels, from, gradient,
                           state.weights.gradient.data());
      return;
    }
    const auto window = node.window();
    const auto line = in.width * kernels_.lanes;
    for (std::ptrdiff_t channel = 0; channel < in.channels; ++channel) {
      for (int y = 0; y < in.height; ++y, from += line) {
        const auto row = (channel * state.padded_shape.height) + window.rows.pad_before + y;
        const auto first = (row * state.padded_shape.width) + window.columns.pad_before;
        std::copy_n(from, line, state.padded_input + (first * kernels_.lanes));
      }
    }
    kernels_.learn_conv({state.padded_shape, node.shape, window}, state.padded_input, gradient,
                        state.weights.gradient.data());
  }

  Graph graph_;
  float rate_;
  const Kernels& kernels_;
  Transposer transposer_{graph_[0].shape, kernels_.lanes};
  Buffers buffers_;
  Buffer input_;
  Network network_;
  std::vector<State> states_;  // by node
  std::vector<float> images_;
};

}  // namespace

std::unique_ptr<Learner> make_learner(const Graph& graph, double learning_rate,
                                      const std::string& target) {
  return std::make_unique<LanesLearner>(graph, learning_rate, kernels_for(target));
}

}  // namespace dxrun::lanes
