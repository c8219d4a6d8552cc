#include "experiment/output_sample.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/backend.hpp"
#include "base/rng.hpp"
#include "search/reader.hpp"

namespace dxrun {
namespace {

// It does not own the model.
Models only(const Model& model) { return {{std::shared_ptr<const Model>{}, &model}}; }

}  // namespace

std::vector<std::uint32_t> sample_rows(const Dataset& data, const Models& models,
                                       double multiply_adds) {
  constexpr double kFewestRows = 12;
  constexpr double kMostRows = 500;
  double each = 1;
  for (const auto& model : models) each += static_cast<double>(model->graph.multiply_adds());
  const auto affordable =
      static_cast<std::size_t>(std::clamp(multiply_adds / each, kFewestRows, kMostRows));
  return Rng{}.sample(data.size(), std::min(affordable, data.size()));
}

OutputSample::OutputSample(const Model& model, const Dataset& data)
    : OutputSample{model, data, sample_rows(data, only(model), /*multiply_adds=*/2e10)} {}

OutputSample::OutputSample(const Model& model, const Dataset& data,
                           std::span<const std::uint32_t> rows) {
  const auto one = only(model);
  std::vector<Scores> read;
  evaluate_all(
      *choose_backend("auto", one).make_evaluator(one), one, rows.size(),
      [&](std::size_t i, std::span<float> input) { data.read(rows[i], input); },
      [&](std::size_t /*i*/, const Reader& reader) {
        reader.scores(read);
        scores.push_back(read.front());
      });
  if (!data.labelled()) return;
  for (const auto row : rows) truths.push_back(data.value(row));
}

bool OutputSample::sums_to_one() const {
  return !scores.empty() && std::ranges::all_of(scores, [](const Scores& one) {
    return one.size() > 1 && std::ranges::min(one) >= 0 &&
           std::abs(std::accumulate(one.begin(), one.end(), 0.0) - 1) < 0.01;
  });
}

bool OutputSample::within_unit_interval() const {
  return !scores.empty() && std::ranges::all_of(scores, [](const Scores& one) {
    return std::ranges::min(one) >= 0 && std::ranges::max(one) <= 1;
  });
}

bool OutputSample::has_class_indices(std::size_t classes) const {
  return !truths.empty() && std::ranges::all_of(truths, [&](double truth) {
    return truth == std::floor(truth) && truth >= 0 && truth < static_cast<double>(classes);
  });
}

std::vector<double> OutputSample::deviations() const {
  if (scores.empty()) return {};
  std::vector<double> means(scores.front().size());
  auto spreads = means;
  double count = 0;
  for (const auto& one : scores) {
    if (!all_finite(one)) continue;
    ++count;
    for (std::size_t i = 0; i < one.size(); ++i) {  // Welford's update
      const double step = one[i] - means[i];
      means[i] += step / count;
      spreads[i] += step * (one[i] - means[i]);
    }
  }
  for (auto& spread : spreads) spread = std::sqrt(spread / std::max(count, 1.0));
  const double largest = std::ranges::max(spreads);
  for (std::size_t i = 0; i < spreads.size(); ++i) {
    if (spreads[i] == 0) spreads[i] = largest > 0 ? largest : std::abs(means[i]);
  }
  return spreads;
}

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
