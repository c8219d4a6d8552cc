#include "coverage/geometry/diversity.hpp"

#include <Eigen/Cholesky>

#include "base/table.hpp"

namespace dxrun {

GeometricDiversity::GeometricDiversity(std::vector<float> features, std::size_t width)
    : features_{std::move(features)}, width_{width} {
  if (features_.empty()) return;
  Eigen::Map<Eigen::ArrayXXf> all(features_.data(), static_cast<Eigen::Index>(width),
                                  static_cast<Eigen::Index>(features_.size() / width));
  const Eigen::ArrayXf low = all.rowwise().minCoeff();
  const Eigen::ArrayXf range = all.rowwise().maxCoeff() - low;
  varying_ = (range > 0).count();
  const Eigen::ArrayXf divisor = (range > 0).select(range, 1);
  for (auto input : all.colwise()) input = (input - low) / divisor;
}

double GeometricDiversity::of(std::span<const std::uint32_t> inputs) const {
  if (inputs.size() > varying_) return kNoValue;
  const auto count = std::ssize(inputs);
  Eigen::MatrixXd chosen(width_, count);
  for (Eigen::Index i = 0; i < count; ++i) {
    chosen.col(i) = Eigen::Map<const Eigen::VectorXf>(&features_[inputs[i] * width_], chosen.rows())
                        .cast<double>();
  }
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(count, count);
  gram.selfadjointView<Eigen::Lower>().rankUpdate(chosen.transpose());
  const Eigen::LLT<Eigen::MatrixXd> cholesky{gram};
  if (cholesky.info() != Eigen::Success) return -std::numeric_limits<double>::infinity();
  return 2 * cholesky.matrixLLT().diagonal().array().log().sum();
}

}  // namespace dxrun
