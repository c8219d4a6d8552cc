#include "study/criteria/orders.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <queue>

namespace dxrun {

Order order_by(const Sample& scores) {
  auto order = indices_below<std::uint32_t>(scores.size());
  std::ranges::stable_sort(order, std::greater{}, [&](std::uint32_t input) {
    return std::isnan(scores[input]) ? -std::numeric_limits<double>::infinity() : scores[input];
  });
  return order;
}

Sample items_covered(std::span<const std::optional<Observation>> inputs) {
  return sample_over(inputs, [](const auto& seen) { return seen ? seen->items.size() : 0; });
}

// What an input adds can only fall, so its last count is a bound, and few need counting again.
Order order_by_additional(std::span<const std::optional<Observation>> inputs, std::size_t items) {
  Bitmap covered{items};
  const auto items_of = [&](std::int64_t input) {
    const auto& seen = inputs[input];
    return seen ? std::span{seen->items} : std::span<const std::size_t>{};
  };
  std::priority_queue<std::pair<std::int64_t, std::int64_t>> bounds;  // with minus the input
  for (std::int64_t input = 0; input < std::ssize(inputs); ++input)
    bounds.emplace(std::ssize(items_of(input)), -input);

  Order order;
  std::vector<bool> is_placed(inputs.size());
  while (!bounds.empty() && bounds.top().first > 0) {
    const auto [bound, input] = std::pair{bounds.top().first, -bounds.top().second};
    bounds.pop();
    const auto adds = std::ranges::count_if(items_of(input),
                                            [&](std::size_t item) { return !covered.test(item); });
    if (adds < bound) {
      bounds.emplace(adds, -input);
      continue;
    }
    for (const auto item : items_of(input)) covered.set(item);
    order.push_back(input);
    is_placed[input] = true;
  }
  std::ranges::copy_if(order_by(items_covered(inputs)), std::back_inserter(order),
                       [&](std::uint32_t input) { return !is_placed[input]; });
  return order;
}

Sample gains_over_first(std::span<const std::optional<Observation>> inputs, const Suite& blank) {
  const auto size = std::min<std::size_t>(100, inputs.size() / 2);
  const std::array suites{blank.branch(), blank.branch()};
  for (std::size_t i = 0; i < 2 * size; ++i) {
    if (const auto& seen = inputs[i]) suites.at(i / size)->add(*seen);
  }
  const std::array before{suites[0]->score().covered, suites[1]->score().covered};
  Sample gains;
  for (const auto& seen : inputs) {
    const std::size_t other = gains.size() < size ? 1 : 0;
    const auto grown = suites.at(other)->branch();
    if (seen) grown->add(*seen);
    gains.push_back(seen ? grown->score().covered - before.at(other) : kNoValue);
  }
  return gains;
}

}  // namespace dxrun
