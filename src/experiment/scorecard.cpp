#include "experiment/scorecard.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dxrun {

Scorecard::Scorecard(const OutputSample& sample, OutputForm form) {
  const auto& [scores, truths] = sample;
  if (truths.empty() || !OutputSpec{form.kind, scores.front().size()}.fits_labels()) return;
  const auto count = static_cast<double>(truths.size());
  const double classes =
      form.kind == OutputKind::kClasses ? std::max<double>(scores.front().size(), 2) : 1;
  // One score of two classes is the second one's logit or probability.
  const auto answer_of = [&](const Scores& one) -> double {
    if (!all_finite(one)) return INFINITY;
    if (classes == 1) return one.front();
    return one.size() > 1 ? predicted_class(one)
                          : static_cast<int>(one.front() > (form.probabilities ? 0.5 : 0));
  };
  const double mean = std::accumulate(truths.begin(), truths.end(), 0.0) / count;
  double variance = 0;
  for (const double truth : truths) variance += (truth - mean) * (truth - mean) / count;
  const double tolerance = classes > 1 ? 0 : std::sqrt(variance) / 2;
  for (const auto& one : scores) {
    const auto is_right = [&, answer = answer_of(one)](double truth) {
      return std::abs(answer - truth) <= tolerance;
    };
    right_.push_back(is_right(truths[right_.size()]));
    chance_ += static_cast<double>(std::ranges::count_if(truths, is_right)) / count / count;
  }
  if (classes > 1) chance_ = std::max(chance_, 1 / classes);
}

double Scorecard::accuracy() const {
  const auto right = std::ranges::count(right_, true);
  return right == 0 ? 0 : static_cast<double>(right) / static_cast<double>(size());
}

// The likelihood-ratio test, which still tells where one class is rare and chance is near 100%.
bool Scorecard::beats_chance(double standard_errors) const {
  const double right = accuracy();
  if (right <= chance_) return false;
  const double divergence = (right * std::log(right / chance_)) +
                            (right < 1 ? (1 - right) * std::log((1 - right) / (1 - chance_)) : 0);
  return 2 * static_cast<double>(size()) * divergence > standard_errors * standard_errors;
}

bool Scorecard::beats(const Scorecard& other) const {
  double wins = 0;
  double losses = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    const bool theirs = i < other.size() && other.right_[i];
    if (right_[i] != theirs) ++(theirs ? losses : wins);
  }
  return wins - losses > 2 * std::sqrt(wins + losses);
}

}  // namespace dxrun
