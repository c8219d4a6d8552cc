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

}  // namespace dxrun
