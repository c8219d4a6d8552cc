#include "study/gate/near_ties.hpp"

#include "study/analysis/statistics.hpp"

namespace dxrun {

Subset all_of(const Agreements& inputs) {
  return to_vector(inputs, [](const Agreement& one) { return &one; });
}

// Among many classes, no one pair has enough ties to show a class that gains or loses them all. So
// each class is tested too.
NearTies::NearTies(const Subset& inputs) {
  std::map<std::pair<int, int>, double> between;
  std::map<int, double> lost;
  std::map<int, double> gained;
  for (const auto* input : inputs) {
    for (const auto& [from, to, is_near_tie] : input->changes) {
      if (is_near_tie == 0) continue;
      ++between[{from, to}];
      ++lost[from];
      ++gained[to];
    }
  }
  const auto excess = [&](double own, const auto& opposite, const auto& key) {
    const auto found = opposite.find(key);
    const double back = found != opposite.end() ? found->second : 0;
    const auto tests = static_cast<double>(opposite.size());
    return own > back && tests * sign_test_p_value(own, back) < kSignificance ? 1 - (back / own)
                                                                              : 0;
  };
  for (const auto& [pair, count] : between) {
    const auto [from, to] = pair;
    weights_[pair] = std::max({excess(count, between, std::pair{to, from}),
                               excess(lost[from], gained, from), excess(gained[to], lost, to)});
  }
}

double NearTies::weight(const Change& change) const {
  return change.is_near_tie != 0 ? weights_.at({change.from, change.to}) : 1;
}

double NearTies::weight(const Agreement& input) const {
  double largest = input.candidate_is_finite ? 0 : 1;
  for (const auto& change : input.changes) largest = std::max(largest, weight(change));
  return largest;
}

}  // namespace dxrun
