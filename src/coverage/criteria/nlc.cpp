#include <algorithm>
#include <cmath>

#include <Eigen/Core>

#include "coverage/criterion.hpp"

namespace dxrun {
namespace {

// The sum of w e e^T over the inputs, which is their covariance times their count. A transformer's
// matrices would take gigabytes for each suite. So a deferred one keeps the vectors sqrt(w) e until
// they are as many as its side, and computes its columns when they are asked for.
class Scatter {
 public:
  static constexpr Eigen::Index kColumnsAtOnce = 128;

  Scatter(Eigen::Index side, bool deferred) : side_{side}, deferred_{deferred} {
    if (!deferred) sum_.setZero(side, side);
  }

  void add(double weight, const Eigen::VectorXd& offset) {
    if (!deferred_) {
      sum_.noalias() += (weight * offset) * offset.transpose();
      return;
    }
    const Eigen::VectorXf scaled = (std::sqrt(weight) * offset).cast<float>();
    vectors_.insert(vectors_.end(), scaled.begin(), scaled.end());
    if (std::ssize(vectors_) < side_ * side_) return;
    sum_ = block(0, 0, side_);
    vectors_ = std::vector<float>{};
    deferred_ = false;
  }

  // So many columns, or all that are left, from the row `top` down.
  Eigen::MatrixXd block(Eigen::Index top, Eigen::Index left, Eigen::Index columns) const {
    columns = std::min(columns, side_ - left);
    if (!deferred_) return sum_.block(top, left, side_ - top, columns);
    const Eigen::Map<const Eigen::MatrixXf> all{vectors_.data(), side_,
                                                std::ssize(vectors_) / side_};
    const Eigen::MatrixXf product =
        all.bottomRows(side_ - top) * all.middleRows(left, columns).transpose();
    return product.cast<double>();
  }

  double mean_magnitude() const {
    if (!deferred_) return sum_.cwiseAbs().mean();
    double total = 0;
    for (Eigen::Index left = 0; !vectors_.empty() && left < side_; left += kColumnsAtOnce) {
      // It is symmetric, so what lies below the square on the diagonal counts twice.
      const auto part = block(left, left, kColumnsAtOnce);
      total += (2 * part.cwiseAbs().sum()) - part.topRows(part.cols()).cwiseAbs().sum();
    }
    return total / static_cast<double>(side_ * side_);
  }

  std::size_t bytes() const {
    return (sum_.size() * sizeof(double)) + (vectors_.size() * sizeof(float));
  }

 private:
  Eigen::Index side_;
  bool deferred_;
  Eigen::MatrixXd sum_;
  std::vector<float> vectors_;
};

// Yuan et al. 2023: the sum over layers of the mean absolute entry of the layer's covariance. This
// is the plain form, which can fall; the authors' code takes in only what raises it.
class NeuralCoverage final : public Suite {
 public:
  explicit NeuralCoverage(const Subject& subject) {
    constexpr std::size_t kWidestKept = 2048;
    const bool deferred = std::ranges::any_of(
        subject.layout.layers, [](const NeuronLayer& layer) { return layer.size > kWidestKept; });
    for (const auto& layer : subject.layout.layers) {
      const auto size = static_cast<Eigen::Index>(layer.size);
      layers_.push_back({layer.first, Eigen::VectorXd::Zero(size), Scatter{size, deferred}});
    }
  }

  std::unique_ptr<Suite> branch() const override { return std::make_unique<NeuralCoverage>(*this); }

  void observe(const Activations& activations, Observation& out) const override {
    out.record = activations.values;
  }

  void add(const Observation& observation) override {
    for (auto& layer : layers_) {
      const Eigen::VectorXd offset = layer.offset_of(observation.record);
      layer.scatter.add(count_ / (count_ + 1), offset);
      layer.mean += offset / (count_ + 1);
    }
    ++count_;
  }

  // One matrix product is far quicker than an update for each input.
  Score score_with(std::span<const Observation* const> inputs) const override {
    Score sum;
    for (const auto& layer : layers_) {
      const auto side = layer.mean.size();
      Eigen::MatrixXf rows(side, inputs.size());
      for (Eigen::Index i = 0; const auto* input : inputs)
        rows.col(i++) = Eigen::Map<const Eigen::VectorXf>(&input->record[layer.first], side);
      rows.colwise() -= rows.rowwise().mean().eval();
      Eigen::MatrixXf lower = Eigen::MatrixXf::Zero(side, side);
      lower.selfadjointView<Eigen::Lower>().rankUpdate(rows);
      const double magnitudes =
          (2.0 * lower.cwiseAbs().colwise().sum().cast<double>().sum()) - lower.trace();
      sum.covered +=
          magnitudes / static_cast<double>(side * side * std::max<Eigen::Index>(rows.cols(), 1));
    }
    return sum;
  }

  std::vector<Score> by_layer() const override {
    return to_vector(layers_, [&](const Moments& layer) {
      return Score{layer.scatter.mean_magnitude() / std::max(count_, 1.0)};
    });
  }

  std::size_t bytes() const override {
    std::size_t total = 0;
    for (const auto& layer : layers_) total += layer.scatter.bytes();
    return total;
  }

  // The score with this input added. For its offset e, the scatter becomes S + w e e^T.
  double steer(const Goal& /*goal*/, const Activations& now, NeuronTerms& terms) const override {
    if (count_ == 0) return 0;
    const double weight = count_ / (count_ + 1);
    double objective = 0;
    for (const auto& layer : layers_) {
      const Eigen::ArrayXd offset = layer.offset_of(now.values);
      const double scale = 1 / ((count_ + 1) * static_cast<double>(offset.size() * offset.size()));
      Eigen::ArrayXd column(offset.size());
      Eigen::MatrixXd part;
      for (Eigen::Index j = 0; j < offset.size(); ++j) {
        const auto within = j % Scatter::kColumnsAtOnce;
        if (within == 0) part = layer.scatter.block(0, j, Scatter::kColumnsAtOnce);
        column = part.col(within).array() + (weight * offset[j] * offset);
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
    Scatter scatter;

    Eigen::VectorXd offset_of(const std::vector<float>& values) const {
      return Eigen::Map<const Eigen::VectorXf>(&values[first], mean.size()).cast<double>() - mean;
    }
  };

  std::vector<Moments> layers_;
  double count_ = 0;
};

}  // namespace

std::unique_ptr<Criterion> make_nlc(Options& options, const Layouts& layouts) {
  constexpr std::size_t kWidest = 8192;
  for (const auto& layout : layouts) {
    for (const auto& layer : layout.layers) {
      if (layer.size <= kWidest) continue;
      options.reject("name", "takes layers of at most {} neurons; leave {} out of neurons.layers",
                     kWidest, layer.name);
    }
  }
  return criterion_of<NeuralCoverage>({.kind = Traits::Kind::kCount, .goals_add_up = false});
}

}  // namespace dxrun
