#include "study/replication/verdict.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "store/format.hpp"

namespace dxrun {

bool matches(double published, const Sample& ours, bool percentage) {
  const auto values = without_gaps(ours);
  if (values.empty()) return false;
  const double scale = percentage ? std::min(published, 100 - published) : std::abs(published);
  const auto text = fmt::format("{}", published);
  const auto point = text.find('.');
  const double last_digit = std::pow(0.1, point == std::string::npos ? 2 : text.size() - point - 1);
  return std::abs(mean(values) - published) <= std::max(scale / 10, last_digit / 2) ||
         (std::ranges::min(values) <= published && published <= std::ranges::max(values));
}

bool scatters_too_widely(double published, const Sample& ours) {
  const auto values = without_gaps(ours);
  if (values.empty()) return false;
  const auto [least, most] = std::ranges::minmax(values);
  return most - least > std::abs(published) / 2 && least <= published && published <= most;
}

Row compare(const Published& published, const Arm& arm, const std::string& quantity,
            const Row& keys, const Sample& ours, bool comparable) {
  const auto theirs = published.value(arm, quantity, keys);
  if (!theirs) return {};
  const bool percentage = published.is_percentage(arm, quantity, keys);
  const char* verdict = matches(*theirs, ours, percentage) ? "matches" : "differs";
  if (scatters_too_widely(*theirs, ours)) verdict = "inconclusive";
  if (published.is_our_method(arm)) verdict = "not scored";
  comparable = comparable && !is_timing(quantity) && published.departures(arm).empty();
  return {{"published", *theirs}, {"verdict", comparable ? verdict : "not comparable"}};
}

}  // namespace dxrun
