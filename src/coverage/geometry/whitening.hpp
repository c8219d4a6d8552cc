#pragma once

#include <span>
#include <string>
#include <vector>

#include <Eigen/Core>

namespace dxrun {

// The map z = L^-1 (a - mean), where L L^T is the sample covariance of some vectors a.
class Whitening {
 public:
  // The covariance has a side of this many neurons at most.
  static constexpr std::size_t kWidest = 2048;

  // `rows` is [vector][neuron]. Neurons whose variance is below `least_variance` are left out.
  Whitening(std::span<const float> rows, std::size_t width, double least_variance);

  // Takes from the front of `bytes` what save() appended.
  explicit Whitening(std::string_view& bytes);
  void save(std::string& bytes) const;

  // 0 with fewer than two vectors, or where they are all the same.
  std::size_t axes() const { return kept_.size(); }
  // What had to be added to the covariance's diagonal to factor it.
  double ridge() const { return ridge_; }
  double log_determinant() const;  // of L

  std::vector<double> apply(std::span<const float> vector) const;
  // From a derivative by z to one by a.
  std::vector<double> pull_back(std::span<const double> by_z) const;

 private:
  std::size_t width_ = 0;
  std::vector<std::size_t> kept_;
  std::vector<double> mean_;  // of the kept neurons
  double ridge_ = 0;
  Eigen::MatrixXd inverse_;  // of L
};

}  // namespace dxrun
