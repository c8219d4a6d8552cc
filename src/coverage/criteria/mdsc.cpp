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
  double surprise(std::span<const float> trace, std::size_t predicted,
                  std::vector<double>* gradient) const override {
    const auto* whitening = whitenings_[whitenings_.pool_of(predicted)];
    if (whitening == nullptr) return kNoValue;
    auto z = whitening->apply(trace);
    const double distance = std::sqrt(std::inner_product(z.begin(), z.end(), z.begin(), 0.0));
    if (gradient != nullptr && distance > 0) {
      for (auto& part : z) part /= distance;
      *gradient = whitening->pull_back(z);
    }
    return distance;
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
