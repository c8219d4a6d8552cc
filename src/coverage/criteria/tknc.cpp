#include "coverage/criteria/top_k.hpp"
#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// Ma et al. 2018. Exactly k neurons of a layer count for each input, even if they are zeros.
class TopNeuronCoverage final : public Gauge {
 public:
  TopNeuronCoverage(const Subject& subject, std::size_t k, bool ranked)
      : layout_{subject.layout}, k_{k}, ranks_{ranked ? k : 1} {}

  std::size_t items() const override { return layout_.size() * ranks_; }

  void observe(const Activations& activations, Observation& out) const override {
    for (const auto& layer : layout_.layers) {
      for (std::size_t rank = 0; const auto neuron : top_k(layer, activations, k_))
        out.items.push_back((neuron * ranks_) + (rank++ % ranks_));
    }
  }

  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    return steer_into_top_k(layout_, item / ranks_, ranks_ == 1 ? k_ : 1 + (item % ranks_), now,
                            terms);
  }

 private:
  NeuronLayout layout_;
  std::size_t k_;
  std::size_t ranks_;  // that are items of their own
};

}  // namespace

std::unique_ptr<Criterion> make_tknc(Options& options, const Layouts& /*layouts*/) {
  const auto k = options.integer("k", 1, kAtLeastOne, "for each layer");
  const bool ranked =
      options.flag("ranked", false, "each rank of a neuron is an item, as in DeepHunter");
  if (ranked) options.require("k", static_cast<double>(k), {1, 1000});
  if (k == 1) options.declare_idle("where k is 1", "ranked");
  return gauged_by<TopNeuronCoverage>({}, k, ranked);
}

}  // namespace dxrun
