// Orders in which to label test inputs. Ties always go to the input that comes first.
#pragma once

#include "study/criteria/input_pool.hpp"

namespace dxrun {

using Order = std::vector<std::uint32_t>;
// An input is null where its activations are not finite.
using Observed = std::span<const Observation* const>;

// The largest score first, and NaN last.
Order order_by(const Sample& scores);

// The coverage-total method's scores: what each input covers alone.
Sample gains_alone(Observed inputs, const Suite& blank);
// The coverage-additional method: again and again the input that adds most. Once none adds
// anything, the rest follow by their totals.
Order order_by_additional(Observed inputs, const Suite& blank);

// For a criterion whose gains can rise: how much each input raises the score of a suite of the
// first 100, or of the first half. Those are scored against as many that follow.
Sample gains_over_first(Observed inputs, const Suite& blank);

// APFD is the mean of this over the mispredicted inputs. `place` counts from 0.
inline double apfd_term(std::size_t place, std::size_t inputs) {
  return 1 - ((static_cast<double>(place) + 0.5) / static_cast<double>(inputs));
}

// Each input's score under one order. The largest comes first.
struct Priorities {
  std::string order;
  std::string measure;  // its label; empty for an order by the model's confidence, or at random
  Sample scores;
};

struct Ranking {
  std::vector<int> answers;  // the model's, by input
  Sample doubts;
  std::vector<std::vector<Priorities>> by_pool;
};

// Those that rank() gives with these measures, from DeepGini, entropy and max softmax on.
std::vector<std::string> order_names(const std::vector<Measure>& measures);
// Puts each list of the inputs in each order. No order sees a label.
Ranking rank(ModelInputs shown, const std::vector<Measure>& measures,
             std::span<const PoolRows> pools, Rng rng);

}  // namespace dxrun
