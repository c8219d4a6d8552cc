#pragma once

#include "model/graph.hpp"
#include "search/outputs/comparison.hpp"

namespace dxrun {

// Up to 500 rows at random, and fewer where the models would take more than `multiply_adds`.
std::vector<std::uint32_t> sample_rows(const Dataset& data, const Models& models,
                                       double multiply_adds);

// What one model gives on such rows.
struct OutputSample {
  OutputSample() = default;
  OutputSample(const Model& model, const Dataset& data, std::span<const std::uint32_t> rows);
  OutputSample(const Model& model, const Dataset& data);

  // These three hold for all rows, and are false where there are none.
  bool sums_to_one() const;
  bool within_unit_interval() const;
  bool has_class_indices(std::size_t classes) const;
  // Of each score, over the rows whose scores are finite. One that never varies gets the largest of
  // the others, or else its own size.
  std::vector<double> deviations() const;

  std::vector<Scores> scores;
  std::vector<Dataset::Truth> truths;  // empty without labels
};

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
