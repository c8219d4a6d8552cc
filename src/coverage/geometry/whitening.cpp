#include "coverage/geometry/whitening.hpp"

#include <Eigen/Cholesky>

#include "coverage/packing.hpp"

namespace dxrun {

// Data is copied into Eigen's own arrays, since the order of its sums follows their alignment.
Whitening::Whitening(std::span<const float> rows, std::size_t width, double least_variance)
    : width_{width} {
  const auto count = static_cast<Eigen::Index>(rows.size() / width);
  if (count < 2) return;
  Eigen::MatrixXd data =
      Eigen::Map<const Eigen::MatrixXf>(rows.data(), width, count).cast<double>();
  const Eigen::VectorXd mean = data.rowwise().mean();
  data.colwise() -= mean;
  Eigen::MatrixXd scatter = Eigen::MatrixXd::Zero(width, width);
  scatter.selfadjointView<Eigen::Lower>().rankUpdate(data);  // the only half that is read
  double trace = 0;
  for (Eigen::Index neuron = 0; neuron < mean.size(); ++neuron) {
    if (scatter(neuron, neuron) / static_cast<double>(count) < least_variance) continue;
    kept_.push_back(neuron);
    mean_.push_back(mean[neuron]);
    trace += scatter(neuron, neuron) / static_cast<double>(count - 1);
  }
  if (trace == 0) {
    kept_.clear();
    return;
  }
  // Rounding can leave a singular matrix with a pivot just above 0, which is a failure too.
  constexpr double kLeastPivot = 1e-10;
  for (;; ridge_ = ridge_ == 0 ? 1e-6 * trace / static_cast<double>(axes()) : 10 * ridge_) {
    Eigen::MatrixXd covariance = scatter(kept_, kept_) / static_cast<double>(count - 1);
    covariance.diagonal().array() += ridge_;
    const Eigen::LLT<Eigen::MatrixXd> cholesky{covariance};
    if (cholesky.info() != Eigen::Success) continue;
    const Eigen::ArrayXd pivots = cholesky.matrixLLT().diagonal().array().square();
    if ((pivots <= kLeastPivot * covariance.diagonal().array()).any()) continue;
    inverse_ = Eigen::MatrixXd::Identity(covariance.rows(), covariance.cols());
    cholesky.matrixL().solveInPlace(inverse_);
    return;
  }
}

Whitening::Whitening(std::string_view& bytes) {
  std::vector<double> numbers;
  std::vector<double> inverse;
  take_arrays(bytes, numbers, kept_, mean_, inverse);
  width_ = static_cast<std::size_t>(numbers.at(0));
  ridge_ = numbers.at(1);
  inverse_ = Eigen::Map<const Eigen::MatrixXd>(inverse.data(), axes(), axes());
}

void Whitening::save(std::string& bytes) const {
  put_arrays(bytes, std::vector{static_cast<double>(width_), ridge_}, kept_, mean_,
             std::span(inverse_.data(), axes() * axes()));
}

double Whitening::log_determinant() const { return -inverse_.diagonal().array().log().sum(); }

std::vector<double> Whitening::apply(std::span<const float> vector) const {
  Eigen::VectorXd centred(axes());
  for (std::size_t i = 0; i < axes(); ++i) centred[i] = vector[kept_[i]] - mean_[i];
  const Eigen::VectorXd z = inverse_.triangularView<Eigen::Lower>() * centred;
  return {z.begin(), z.end()};
}

std::vector<double> Whitening::pull_back(std::span<const double> by_z) const {
  const Eigen::VectorXd own = Eigen::Map<const Eigen::VectorXd>(by_z.data(), axes());
  std::vector<double> by_vector(width_);
  for (std::size_t i = 0; i < axes(); ++i) by_vector[kept_[i]] = inverse_.col(i).dot(own);
  return by_vector;
}

}  // namespace dxrun
