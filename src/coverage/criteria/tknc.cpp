#include "coverage/criteria/top_k.hpp"
#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// Ma et al. 2018. Exactly k neurons of a layer count for each input, even if they are zeros.
class TopNeuronCoverage final : public Gauge {
 public:
  TopNeuronCoverage(const Subject& subject, std::size_t k) : layout_{subject.layout}, k_{k} {}

  std::size_t items() const override { return layout_.size(); }

  void observe(const Activations& activations, Observation& out) const override {
    for (const auto& layer : layout_.layers) {
      std::ranges::copy(top_k(layer, activations, k_), std::back_inserter(out.items));
    }
  }

  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    return steer_into_top_k(layout_, item, k_, now, terms);
  }

 private:
  NeuronLayout layout_;
  std::size_t k_;
};

}  // namespace

std::unique_ptr<Criterion> make_tknc(Options& options, const Layouts& /*layouts*/) {
  return gauged_by<TopNeuronCoverage>({}, options.integer("k", 1, kAtLeastOne, "for each layer"));
}

}  // namespace dxrun
