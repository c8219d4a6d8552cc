#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace dxrun {

// The linear program: the change d with the least largest element, within bounds, for which each
// row . d reaches its least value. Rows can be added between solutions.
class NearestPoint {
 public:
  // `iterations` of the simplex method are allowed in all. Unlike seconds, they are repeatable.
  NearestPoint(std::span<const double> low, std::span<const double> high, int iterations);
  ~NearestPoint();

  void require(std::span<const double> row, double least);
  // Nothing where there is none, or the iterations are used up.
  std::optional<std::vector<double>> solve();

 private:
  struct Solver;
  std::unique_ptr<Solver> solver_;
  int size_;
  std::vector<bool> matters_;  // to any row
  int iterations_;
};

}  // namespace dxrun
