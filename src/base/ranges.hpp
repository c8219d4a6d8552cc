// What C++23 has as ranges::to and ranges::contains.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

namespace dxrun {

// The projection of each item, in order.
template <class Range, class Projection = std::identity>
auto to_vector(Range&& range, Projection projection = {}) {
  std::vector<std::decay_t<decltype(std::invoke(projection, *std::ranges::begin(range)))>> all;
  for (auto&& item : std::forward<Range>(range)) all.push_back(std::invoke(projection, item));
  return all;
}

// 0 to count - 1.
template <class Index = std::size_t>
std::vector<Index> indices_below(std::size_t count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), Index{0});
  return indices;
}

template <class Range, class Item, class Projection = std::identity>
bool contains(const Range& range, const Item& item, Projection projection = {}) {
  return std::ranges::find(range, item, projection) != std::ranges::end(range);
}

}  // namespace dxrun
