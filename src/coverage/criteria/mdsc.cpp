#include <cmath>
#include <numeric>

#include "coverage/surprise.hpp"

namespace dxrun {
namespace {

// MDSA: the Mahalanobis distance to the mean of the class's traces.
class MahalanobisSurprise final : public WhitenedSurprise {
 public:
  MahalanobisSurprise(const Subject& subject, const Settings& settings, Pooling pooling)
      : WhitenedSurprise{subject, settings, pooling} {
    fit_range(subject);
  }

 private:
  void answer_in_pool(const Whitening& whitening, const PointSet& /*traces*/,
                      std::span<Query> queries) const override {
    for (auto& query : queries) {
      auto z = whitening.apply(query.trace);
      query.surprise = std::sqrt(std::inner_product(z.begin(), z.end(), z.begin(), 0.0));
      if (!query.wants_gradient || !(query.surprise > 0)) continue;
      for (auto& part : z) part /= query.surprise;
      query.gradient = whitening.pull_back(z);
    }
  }
};

}  // namespace

std::unique_ptr<Criterion> make_mdsc(Options& options, const Layouts& layouts) {
  const auto settings = SurpriseGauge::Settings::read(options, std::nullopt, layouts);
  const auto pooling = WhitenedSurprise::Pooling::read(options, {}, settings.layers, layouts);
  return gauged_by<MahalanobisSurprise>(settings.traits(), settings, pooling);
}

}  // namespace dxrun
