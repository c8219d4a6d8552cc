#include <cmath>
#include <numeric>

#include "coverage/surprise.hpp"

namespace dxrun {
namespace {

// MDSA: the Mahalanobis distance to the mean of the class's traces.
class MahalanobisSurprise final : public SurpriseGauge {
 public:
  MahalanobisSurprise(const Subject& subject, const Settings& settings,
                      ClassWhitenings::Settings pooling)
      : SurpriseGauge{subject, settings}, whitenings_{subject, neurons, pooling} {}

  std::string remark() const override { return whitenings_.remark(); }

 private:
  void answer(std::size_t predicted, std::span<Query> queries) const override {
    const auto* whitening = whitenings_[whitenings_.pool_of(predicted)];
    if (whitening == nullptr) return;
    for (auto& query : queries) {
      auto z = whitening->apply(query.trace);
      query.surprise = std::sqrt(std::inner_product(z.begin(), z.end(), z.begin(), 0.0));
      if (!query.wants_gradient || !(query.surprise > 0)) continue;
      for (auto& part : z) part /= query.surprise;
      query.gradient = whitening->pull_back(z);
    }
  }

  ClassWhitenings whitenings_;
};

}  // namespace

std::unique_ptr<Criterion> make_mdsc(Options& options, const Layouts& layouts) {
  const auto settings = SurpriseGauge::Settings::read(options, 100, layouts);
  return gauged_by<MahalanobisSurprise>(
      settings.traits(), settings,
      ClassWhitenings::Settings::read(options, 0, settings.layers, layouts));
}

}  // namespace dxrun
