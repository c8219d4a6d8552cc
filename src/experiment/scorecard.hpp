#pragma once

#include "model/graph.hpp"
#include "search/oracle.hpp"

namespace dxrun {

// Up to 500 rows at random, and fewer where the models would take more than `multiply_adds`.
std::vector<std::uint32_t> sample_rows(const Dataset& data, const Models& models,
                                       double multiply_adds);

// Whether they look like probabilities that were read as logits.
bool sum_to_one(std::span<const Scores> scores);

// How one model's answers on some inputs compare with their labels. A value is right within half a
// standard deviation of the labels.
class Scorecard {
 public:
  Scorecard() = default;
  Scorecard(std::span<const Scores> scores, std::span<const Dataset::Truth> truths);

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
