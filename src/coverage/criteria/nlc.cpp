#include <Eigen/Core>

#include "coverage/criterion.hpp"
#include "coverage/geometry/whitening.hpp"

namespace dxrun {
namespace {

// Yuan et al. 2023: the sum over layers of the mean absolute entry of the layer's covariance. This
// is the plain form, which can fall; the authors' code takes in only what raises it.
class NeuralCoverage final : public Suite {
 public:
  explicit NeuralCoverage(const Subject& subject) {
    for (const auto& layer : subject.layout.layers) {
      const auto size = static_cast<Eigen::Index>(layer.size);
      layers_.push_back(
          {layer.first, Eigen::VectorXd::Zero(size), Eigen::MatrixXd::Zero(size, size)});
    }
  }

  std::unique_ptr<Suite> branch() const override { return std::make_unique<NeuralCoverage>(*this); }

  void observe(const Activations& activations, Observation& out) const override {
    out.record = activations.values;
  }

  void add(const Observation& observation) override {
    for (auto& layer : layers_) {
      const Eigen::VectorXd offset = layer.offset_of(observation.record);
      layer.scatter.noalias() += (count_ / (count_ + 1) * offset) * offset.transpose();
      layer.mean += offset / (count_ + 1);
    }
    ++count_;
  }

  std::vector<Score> by_layer() const override {
    return to_vector(layers_, [&](const Moments& layer) {
      return Score{layer.scatter.cwiseAbs().mean() / std::max(count_, 1.0)};
    });
  }

  std::size_t bytes() const override {
    std::size_t total = 0;
    for (const auto& layer : layers_) total += layer.scatter.size() * sizeof(double);
    return total;
  }

  // The score with this input added. For its offset e, the scatter becomes S + w e e^T.
  double steer(const Goal& /*goal*/, const Activations& now, NeuronTerms& terms) const override {
    if (count_ == 0) return 0;
    const double weight = count_ / (count_ + 1);
    double objective = 0;
    for (const auto& layer : layers_) {
      const Eigen::ArrayXd offset = layer.offset_of(now.values);
      const double scale = 1 / ((count_ + 1) * static_cast<double>(layer.scatter.size()));
      Eigen::ArrayXd column(offset.size());
      for (Eigen::Index j = 0; j < offset.size(); ++j) {
        column = layer.scatter.col(j).array() + (weight * offset[j] * offset);
        objective += scale * column.abs().sum();
        const double slope = 2 * weight * scale * (column.sign() * offset).sum();
        if (slope != 0) terms.push_back({layer.first + j, static_cast<float>(slope)});
      }
    }
    return objective;
  }

 private:
  struct Moments {
    std::size_t first;
    Eigen::VectorXd mean;
    Eigen::MatrixXd scatter;  // the covariance times the count

    Eigen::VectorXd offset_of(const std::vector<float>& values) const {
      return Eigen::Map<const Eigen::VectorXf>(&values[first], mean.size()).cast<double>() - mean;
    }
  };

  std::vector<Moments> layers_;
  double count_ = 0;
};

}  // namespace

std::unique_ptr<Criterion> make_nlc(Options& options, const Layouts& layouts) {
  for (const auto& layout : layouts) {
    for (const auto& layer : layout.layers) {
      if (layer.size <= Whitening::kWidest) continue;
      options.reject("name", "takes layers of at most {} neurons; leave {} out of neurons.layers",
                     Whitening::kWidest, layer.name);
    }
  }
  return criterion_of<NeuralCoverage>({.kind = Traits::Kind::kCount, .goals_add_up = false});
}

}  // namespace dxrun
