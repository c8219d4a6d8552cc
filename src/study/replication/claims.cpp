#include "study/replication/claims.hpp"

#include <cmath>

namespace dxrun {

std::string Claim::verdict() const {
  if (!comparable) return "not comparable";
  if (without_gaps(effects).size() < 3) return "inconclusive";
  const auto [low, high] = interval();
  if (low > needs) return "holds";
  return high <= needs ? "does not hold" : "inconclusive";
}

bool Claims::follows_paper(const Arm& arm) const {
  return published_.has_like_models() ? published_.departing_settings(arm).empty()
                                      : published_.departures(arm).empty();
}

void Claims::add(const Arm& arm, Claim claim) {
  claim.comparable = claim.comparable && follows_paper(arm);
  auto verdict = claim.verdict();
  if (claim.comparable && published_.has_like_models()) verdict += " on other models";
  if (claim.comparable && published_.is_our_method(arm)) verdict = "not scored";
  const auto [low, high] = claim.interval();
  table_.add({{"claim", claim.text},
              {"subject", claim.subject},
              {"effect", claim.effect},
              {"needs", claim.needs},
              {"published", claim.published},
              {"ours", mean(claim.effects)},
              {"low", low},
              {"high", high},
              {"verdict", verdict}});
}

void Claims::add_gain(Claim claim, const std::string& quantity, const Side& ours,
                      const Side& theirs) {
  const auto gain = [&](double a, double b) { return (ours.factor * a) - (theirs.factor * b); };
  for (std::size_t i = 0; i < ours.sample.size(); ++i)
    claim.effects.push_back(gain(ours.sample[i], theirs.sample[i]));
  if (std::isnan(claim.published)) {
    claim.published = gain(published(ours.arm, quantity, ours.keys),
                           published(theirs.arm, quantity, theirs.keys));
  }
  claim.comparable = claim.comparable && follows_paper(theirs.arm);
  add(ours.arm, std::move(claim));
}

std::vector<Table> Claims::after(std::vector<Table> tables, const std::string& over) const {
  if (table_.rows() == 0) return tables;
  tables.emplace_back(table_).notes = {
      "low and high bound the 95% interval of the effect over " + over + ".",
      "A claim holds if low is above what it needs, and does not if high is not. An interval "
      "over fewer than 3 values decides nothing."};
  return tables;
}

}  // namespace dxrun
