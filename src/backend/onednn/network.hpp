#pragma once

#include <map>
#include <set>

#include "backend/evaluator.hpp"
#include "backend/onednn/plan.hpp"

namespace dxrun::onednn {

// Runs one graph on one input. A pass keeps only what was asked of earlier passes, and anything
// else is computed again, with the same bits, when it is first asked for.
class Network {
 public:
  Network(const Graph& graph, Pool& pool);

  bool uses_winograd() const { return plan_.uses_winograd; }

  void forget();
  void forward(std::span<const float> input);
  void read(TensorId tensor, std::span<float> values);
  ChannelSummary summarise(TensorId tensor, int channel);
  void add_gradient(std::span<const Term> objective, std::span<float> gradient);

 private:
  // The tensor as it is read.
  View channels_first(TensorId tensor) const;
  // Runs the steps that lead from the values at hand to the kept arrays and the summaries.
  void compute();
  std::vector<float> summaries_of(TensorId tensor);
  void seed(const Term& term);

  const Graph& graph_;
  Arrays arrays_;
  Plan plan_;
  std::set<ArrayId> kept_;
  // Each tensor that has been summarised, by its array. The list is empty until it is computed.
  std::map<ArrayId, std::map<TensorId, std::vector<float>>> summaries_;
};

}  // namespace dxrun::onednn
