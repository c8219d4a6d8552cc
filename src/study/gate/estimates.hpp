// What the gate measures on a condition's inputs, in percent.
#pragma once

#include "study/analysis/statistics.hpp"
#include "study/gate/near_ties.hpp"

namespace dxrun {

struct Estimate {
  double value = kNoValue;  // NaN where there is nothing to measure
  Interval interval;

  std::string text() const;
};

// With the share of 5% that is left to each of `tests` intervals.
Estimate share_estimate(double hits, double count, std::size_t tests);

class Estimates {
 public:
  Estimates(const Agreements& inputs, std::size_t tests) : inputs_{inputs}, tests_{tests} {}

  // The mean of a number from 0 to 1.
  Estimate share(const std::function<double(const Agreement&)>& of) const;
  // The mean of an error, over that of its scale.
  Estimate mean_error(double Errors::* error, double Errors::* scale = nullptr) const;
  double mean_of(double Errors::* field) const;
  Estimate accuracy(double Errors::* loss) const;
  Estimate accuracy_loss() const;
  Estimate error_increase() const;
  bool is_labelled() const;

 private:
  Estimate mean_over(const Sample& sample, double scale) const;

  const Agreements& inputs_;
  std::size_t tests_;
};

}  // namespace dxrun
