#pragma once

#include "experiment/output_sample.hpp"

namespace dxrun {

// How one model's answers on some inputs compare with their labels. A value is right within half a
// standard deviation of the labels.
class Scorecard {
 public:
  Scorecard() = default;
  // The scores are read in that form. It is empty where no label fits them.
  Scorecard(const OutputSample& sample, OutputForm form);

  std::size_t size() const { return right_.size(); }
  double accuracy() const;
  // That of the same answers in another order, or of guessing where that is higher.
  double chance() const { return chance_; }
  bool beats_chance(double standard_errors) const;
  // By two standard errors of the sign test, on the same inputs.
  bool beats(const Scorecard& other) const;

 private:
  std::vector<bool> right_;
  double chance_ = 0;
};

}  // namespace dxrun
