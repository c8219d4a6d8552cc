#include "backend/onednn/network.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backend/onednn/kernels.hpp"
#include "backend/onednn/library.hpp"

namespace dxrun::onednn {

Network::Network(const Graph& graph, Pool& pool)
    : graph_{graph},
      arrays_{pool},
      plan_{make_plan(graph, arrays_)},
      kept_{plan_.views[graph.answer()].array} {
  std::fill_n(arrays_.make(0), arrays_[0].size, 0.0F);
}

void Network::forget() {
  for (auto id = arrays_.count() - 1; id > 0; --id) {
    if (!arrays_[id].is_constant) arrays_[id].values.reset();
  }
  for (auto& tensors : summaries_ | std::views::values) {
    for (auto& summaries : tensors | std::views::values) summaries.clear();
  }
}

void Network::forward(std::span<const float> input) {
  forget();
  std::ranges::copy(input, arrays_[0].values.get());
  compute();
}

void Network::compute() {
  use_one_thread();
  for (ArrayId id = 0; id < arrays_.count(); ++id) arrays_[id].uses = arrays_[id].values ? 1 : 0;
  for (const auto id : kept_) ++arrays_[id].uses;
  std::set<ArrayId> to_summarise;
  for (const auto& [id, tensors] : summaries_) {
    if (arrays_[id].values || !tensors.begin()->second.empty()) continue;
    to_summarise.insert(id);
    ++arrays_[id].uses;
  }
  std::vector<Step*> needed;
  for (const auto& step : plan_.steps | std::views::reverse) {
    const auto lacking = [&](ArrayId id) { return arrays_[id].uses > 0 && !arrays_[id].values; };
    if (std::ranges::none_of(step->outputs, lacking)) continue;
    needed.push_back(step.get());
    for (const auto id : step->inputs) ++arrays_[id].uses;
  }
  for (auto* step : needed | std::views::reverse) {
    step->forward(arrays_);
    for (const auto id : step->inputs) arrays_.release(id);
    for (const auto id : step->outputs) {
      if (arrays_[id].uses == 0) arrays_[id].values.reset();
      if (!to_summarise.contains(id)) continue;
      for (auto& [tensor, summaries] : summaries_[id]) summaries = summaries_of(tensor);
      arrays_.release(id);
    }
  }
}

View Network::channels_first(TensorId tensor) const {
  const auto& view = plan_.views[tensor];
  Dims axes{graph_[tensor].channel_axis};
  for (int axis = 0; axis < std::ssize(view.dims); ++axis) {
    if (axis != axes.front()) axes.push_back(axis);
  }
  return view.transposed(axes);
}

void Network::read(TensorId tensor, std::span<float> values) {
  const auto view = channels_first(tensor);
  kept_.insert(view.array);
  if (!arrays_[view.array].values) compute();
  Move{view.dims, {view.strides}, {row_major(view.dims)}}.copy(arrays_.values(view.array),
                                                               values.data());
}

std::vector<float> Network::summaries_of(TensorId tensor) {
  const auto view = channels_first(tensor);
  const auto shape = graph_[tensor].shape;
  auto values = arrays_[view.array].values;
  if (shape.channels > 1 && view.strides.front() != 1) {
    auto order = view.order();
    std::erase(order, 0);
    order.push_back(0);
    values = arrays_.pool.take(shape.size());
    Move{view.dims, {view.strides}, {strides_in_order(view.dims, order)}}.copy(
        arrays_.values(view.array), values.get());
  }
  std::vector<float> summaries(3 * static_cast<std::size_t>(shape.channels));
  kernels().summarise(static_cast<Index>(shape.area()), shape.channels, values.get(),
                      summaries.data());
  return summaries;
}

ChannelSummary Network::summarise(TensorId tensor, int channel) {
  const auto id = plan_.views[tensor].array;
  auto& summaries = summaries_[id][tensor];
  if (summaries.empty() && !arrays_[id].values) {
    // Layers are asked for in order, so the values stay for this pass as the start of the next.
    const bool is_new = kept_.insert(id).second;
    compute();
    if (is_new) kept_.erase(id);
  }
  if (summaries.empty()) summaries = summaries_of(tensor);
  const auto shape = graph_[tensor].shape;
  const float mean = summaries[channel] / static_cast<float>(shape.area());
  const float low = summaries[shape.channels + channel];
  const float high = summaries[(2 * shape.channels) + channel];
  return {std::isnan(mean) ? mean : std::clamp(mean, low, high), low, high};
}

void Network::seed(const Term& term) {
  auto [id, dims, strides] = channels_first(term.tensor);
  if (!arrays_[id].has_gradient) return;
  float* gradient = arrays_.gradient_to_add_to(id);
  if (term.element) {
    gradient[strided_offset(term.index, dims, strides)] += term.weight;
    return;
  }
  dims.front() = 1;
  const float share = term.weight / static_cast<float>(elements_of(dims));
  Move{dims, {Dims(dims.size())}, {strides, term.index * strides.front()}}.add(&share, gradient);
}

void Network::add_gradient(std::span<const Term> objective, std::span<float> gradient) {
  for (const auto& step : plan_.steps) kept_.insert(step->saved.begin(), step->saved.end());
  compute();
  for (const auto& term : objective) seed(term);
  const auto reached = [&](ArrayId id) {
    return !arrays_[id].gradient.empty() || arrays_[id].bf16_gradient;
  };
  for (const auto& step : plan_.steps | std::views::reverse) {
    if (std::ranges::any_of(step->outputs, reached)) step->backward(arrays_);
  }
  if (!reached(0)) return;
  kernels().move(1, std::ssize(gradient), {arrays_.take_gradient(0).get(), 0}, {gradient.data(), 0},
                 1, true);
}

}  // namespace dxrun::onednn
