#include "study/gate/estimates.hpp"

#include <cmath>

#include <fmt/format.h>

namespace dxrun {

std::string Estimate::text() const {
  const auto digits = [](double number) {
    return std::abs(number) < 1e4 ? fmt::format("{:.1f}", number) : fmt::format("{:.2g}", number);
  };
  return fmt::format("{}% ({} to {})", digits(value), digits(interval.low), digits(interval.high));
}

Estimate share_estimate(double hits, double count, std::size_t tests) {
  if (count == 0) return {};
  return {100 * hits / count, exact_interval(std::round(hits), count, tests)};
}

Estimate Estimates::share(const std::function<double(const Agreement&)>& of) const {
  double hits = 0;
  for (const auto& input : inputs_) hits += of(input);
  return share_estimate(hits, static_cast<double>(inputs_.size()), tests_);
}

// Without a scale, as where all logits are equal, only no error at all is a small one.
Estimate Estimates::mean_over(const Sample& sample, double scale) const {
  constexpr double kLeastScale = 1e-30;
  const double factor = 100 / std::max(scale, kLeastScale);
  const auto [low, high] = confidence_interval(sample, tests_);
  return {factor * mean(sample), {factor * low, factor * high}};
}

double Estimates::mean_of(double Errors::* field) const {
  return mean(sample_over(inputs_, [&](const Agreement& one) { return one.errors.*field; }));
}

Estimate Estimates::mean_error(double Errors::* error, double Errors::* scale) const {
  auto found = mean_over(sample_over(inputs_, [&](const auto& one) { return one.errors.*error; }),
                         scale != nullptr ? mean_of(scale) : 1);
  found.interval.low = std::max(found.interval.low, 0.0);
  return found;
}

Estimate Estimates::accuracy(double Errors::* loss) const {
  return share([&](const Agreement& one) { return 1 - (one.errors.*loss); });
}

Estimate Estimates::accuracy_loss() const {
  const auto count = static_cast<double>(inputs_.size());
  const auto losses =
      static_cast<double>(std::ranges::count_if(inputs_, &Agreement::is_regression));
  const auto gains =
      static_cast<double>(std::ranges::count_if(inputs_, &Agreement::is_improvement));
  return {100 * (losses - gains) / count, paired_difference_interval(losses, gains, count, tests_)};
}

Estimate Estimates::error_increase() const {
  const auto added = [](const auto& one) { return one.errors.loss - one.errors.reference_loss; };
  return mean_over(sample_over(inputs_, added), mean_of(&Errors::reference_loss));
}

bool Estimates::is_labelled() const {
  return !inputs_.empty() && std::ranges::none_of(inputs_, [](const Agreement& one) {
    return std::isnan(one.errors.reference_loss);
  });
}

}  // namespace dxrun
