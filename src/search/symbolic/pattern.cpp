#include "search/symbolic/pattern.hpp"

#include <algorithm>
#include <numeric>

namespace dxrun {

std::string Pattern::obstacle(const Graph& graph) {
  using enum Op;
  constexpr std::array kLinear{kInput,    kDivide,  kConv,   kDense,       kRelu,
                               kMaxPool,  kFlatten, kAffine, kAveragePool, kConcat,
                               kConstant, kGather,  kPad,    kReshape,     kTranspose};
  for (TensorId id = 0; id <= graph.scores(); ++id) {
    const auto& node = graph[id];
    if (node.rounds()) return "rounds its results";
    if (std::ranges::count(kLinear, node.op) == 0 && !node.applies(Function::kAdd))
      return "has more than convolutions, dense layers, pools and ReLUs";
  }
  return "";
}

Pattern::Pattern(const Reader& reader, int model)
    : reader_{reader}, model_{model}, graph_{reader.models[model]->graph} {
  std::set<TensorId> wanted;
  for (const auto& node : graph_.nodes()) {
    if (node.op == Op::kRelu || node.op == Op::kMaxPool) wanted.insert(node.input());
  }
  for (const auto& layer : graph_.layers()) wanted.insert(layer.tensor);
  if (const auto last_hidden = classifier_input(graph_)) wanted.insert(*last_hidden);
  at_seed_.resize(graph_.nodes().size());
  for (const auto tensor : wanted) at_seed_[tensor] = reader_.values_of(model_, tensor);
}

double Pattern::value_at_seed(const Term& term) const {
  const auto count = term.element ? 1 : graph_[term.tensor].shape.area();
  const auto values = std::span{at_seed_[term.tensor]}.subspan(term.index * count, count);
  return term.weight * std::accumulate(values.begin(), values.end(), 0.0) /
         static_cast<double>(count);
}

void Pattern::check_pool(TensorId pool, std::vector<Breach>& breaches) const {
  const auto& node = graph_[pool];
  const auto [rows, columns] = node.window();
  const auto in = graph_[node.input()].shape;
  const auto& before = at_seed_[node.input()];
  const auto now = reader_.values_of(model_, node.input());
  std::vector<int> cells;
  for (int out = 0; std::cmp_less(out, node.shape.size()); ++out) {
    const int channel = out / static_cast<int>(node.shape.area());
    cells.clear();
    for (int cell = 0; cell < rows.size * columns.size; ++cell) {
      const int y = (out / node.shape.width % node.shape.height * rows.stride) - rows.pad_before +
                    (cell / columns.size * rows.dilation);
      const int x = (out % node.shape.width * columns.stride) - columns.pad_before +
                    (cell % columns.size * columns.dilation);
      if (y >= 0 && y < in.height && x >= 0 && x < in.width)
        cells.push_back((((channel * in.height) + y) * in.width) + x);
    }
    const auto winner = [&](const std::vector<float>& values) {
      return std::ranges::max(cells, {}, [&](int cell) { return values[cell]; });
    };
    if (cells.empty() || now[winner(now)] <= now[winner(before)]) continue;
    breaches.push_back(
        {now[winner(now)] - now[winner(before)], node.input(), winner(before), winner(now)});
  }
}

std::vector<Condition> Pattern::broken(TensorId end, std::size_t most) {
  std::vector<Breach> breaches;
  for (TensorId id = 0; id < end; ++id) {
    const auto& node = graph_[id];
    if (node.op == Op::kMaxPool) check_pool(id, breaches);
    if (node.op != Op::kRelu) continue;
    for (int element = 0; const float now : reader_.values_of(model_, node.input())) {
      if ((now > 0) != (at_seed_[node.input()][element] > 0))
        breaches.push_back({std::abs(now), node.input(), element, -1});
      ++element;
    }
  }
  std::ranges::stable_sort(breaches, std::greater{}, &Breach::by);
  std::vector<Condition> conditions;
  for (const auto& [by, tensor, element, over] : breaches) {
    if (conditions.size() == most) break;
    if (!given_.emplace(tensor, element, over).second) continue;
    auto& condition = conditions.emplace_back();
    condition.terms.push_back(
        {model_, tensor, element, over >= 0 || at_seed_[tensor][element] > 0 ? 1.0F : -1.0F, true});
    if (over >= 0) condition.terms.push_back({model_, tensor, over, -1, true});
    for (const auto& term : condition.terms) condition.at_seed += value_at_seed(term);
  }
  return conditions;
}

}  // namespace dxrun
