#include "study/replication/claims.hpp"

namespace dxrun {

Interval Claim::interval() const {
  if (bounds) return *bounds;
  return binary ? wilson_interval(effects) : confidence_interval(effects);
}

std::string Claim::verdict() const {
  if (!comparable) return "not comparable";
  if (without_gaps(effects).size() < 3) return "inconclusive";
  const auto [low, high] = interval();
  if (low > needs) return "holds";
  return high <= needs ? "does not hold" : "inconclusive";
}

void Claims::add(const Arm& arm, Claim claim) {
  claim.comparable = claim.comparable && published_.departures(arm).empty();
  const auto [low, high] = claim.interval();
  table_.add({{"claim", claim.text},
              {"subject", claim.subject},
              {"effect", claim.effect},
              {"needs", claim.needs},
              {"published", claim.published},
              {"ours", mean(claim.effects)},
              {"low", low},
              {"high", high},
              {"verdict", claim.comparable && published_.is_our_method(arm) ? "not scored"
                                                                            : claim.verdict()}});
}

void Claims::append_to(std::vector<Table>& tables, const std::string& over) const {
  if (table_.rows() == 0) return;
  tables.emplace_back(table_).notes = {
      "low and high bound the 95% interval of the effect over " + over + ".",
      "A claim holds if low is above what it needs, and does not if high is not. Fewer than 3 "
      "repetitions decide nothing."};
}

}  // namespace dxrun
