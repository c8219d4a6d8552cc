// Orders in which to label test inputs. Ties always go to the input that comes first.
#pragma once

#include <optional>

#include "coverage/suite.hpp"
#include "study/analysis/statistics.hpp"

namespace dxrun {

using Order = std::vector<std::uint32_t>;

// The largest score first, and NaN last.
Order order_by(const Sample& scores);

// The coverage-total method's scores: the items that each input covers alone.
Sample items_covered(std::span<const std::optional<Observation>> inputs);
// The coverage-additional method: again and again the input that adds most items. Once none adds
// any, the rest follow by their totals.
Order order_by_additional(std::span<const std::optional<Observation>> inputs, std::size_t items);

// For a criterion with no items that single inputs cover: how much each input raises the score of a
// suite of the first 100, or of the first half. Those are scored against as many that follow.
Sample gains_over_first(std::span<const std::optional<Observation>> inputs, const Suite& blank);

// APFD is the mean of this over the mispredicted inputs. `place` counts from 0.
inline double apfd_term(std::size_t place, std::size_t inputs) {
  return 1 - ((static_cast<double>(place) + 0.5) / static_cast<double>(inputs));
}

}  // namespace dxrun
