#include "engine/round.hpp"

#include <algorithm>

namespace dxrun {

// A generator may plan by this, so a search that ran ahead counts only if it had the right one.
std::uint64_t Round::passes_allowed(const Tally& tally) const {
  const auto& [method, budget] = std::tie(trial().method, trial().budget);
  return std::min({budget.passes == kUnlimited ? kUnlimited : budget.passes - tally.passes,
                   method.passes_per_seed, method.generator->most_passes()});
}

// With a guide, it is a little more than are likely to pass until one adds coverage.
std::size_t Round::rounds_at_once(std::size_t wanted) const {
  const auto& tally = active_.result->tally;
  const bool spends_all = trial().budget.passes != kUnlimited &&
                          passes_allowed(tally) == trial().budget.passes - tally.passes;
  if (active_.corpus || spends_all) return 1;
  constexpr double kOptimism = 1.9;
  double rounds = ratio(wanted, trial().round_size);
  if (!active_.guides.empty()) rounds = std::min(rounds, kOptimism / chance_to_add_);
  return static_cast<std::size_t>(std::max(rounds, 1.0));
}

// A little more than the budget has room for, by what the searches so far have spent and found.
std::size_t Round::likely_to_fit() const {
  constexpr double kMargin = 1.1;
  constexpr double kSpareSearches = 2;
  auto tally = active_.result->tally;
  for (const auto& outcome : outcomes_) tally.add(outcome);
  auto fit = static_cast<double>(trial().searches());
  for (const auto& [limit, used] : {std::pair{trial().budget.passes, tally.passes},
                                    std::pair{trial().budget.findings, tally.found},
                                    std::pair{trial().budget.steps, tally.steps}}) {
    if (limit == kUnlimited) continue;
    if (tally.searches() == 0) return trial().round_size;
    const double each = ratio(std::max<std::uint64_t>(used, 1), tally.searches());
    fit = std::min(fit, (kMargin * static_cast<double>(limit - used) / each) + kSpareSearches);
  }
  return static_cast<std::size_t>(fit);
}

Round::Positions Round::open(std::optional<std::size_t> wanted) {
  const auto& tally = active_.result->tally;
  first_ = tally.searches();
  Positions next{first_ + outcomes_.size(), trial().round_end(tally)};
  if (wanted) {
    if (const auto rounds = outcomes_.empty() ? rounds_at_once(*wanted) : 1; rounds > 1)
      next.end = std::min(first_ + (rounds * trial().round_size), trial().seeds->size());
    next.end = std::min(next.end, next.first + likely_to_fit());
  }
  outcomes_.resize(next.end - first_);
  return next;
}

bool Round::is_searched() {
  while (ended_ < outcomes_.size() && outcomes_[ended_].ended) ++ended_;
  return ended_ == outcomes_.size();
}

// Whether the outcomes reach to the end of the round that starts at this tally, or of the budget.
bool Round::decides(Tally tally) const {
  const auto end = trial().round_end(tally);
  if (end <= first_ + outcomes_.size()) return true;
  for (auto next = tally.searches() - first_; next < outcomes_.size(); ++next) {
    if (!trial().budget.admits(tally, outcomes_[next].passes)) return true;
    tally.add(outcomes_[next]);
  }
  return active_.is_finished_at(tally);
}

Round::Closed Round::close(TrialUpdate& update) {
  bool adds = false;
  auto& tally = update.tally = active_.result->tally;
  const auto allowed = passes_allowed(tally);
  for (;;) {
    const auto end = trial().round_end(tally);
    while (tally.searches() < std::min(end, first_ + outcomes_.size())) {
      auto& next = outcome(tally.searches());
      if (!trial().budget.admits(tally, next.passes)) break;
      adds = adds || next.kept_additions || !next.additions.empty();
      update.add(std::move(next));
    }
    chance_to_add_ = ((2 * chance_to_add_) + (adds ? 1 : 0)) / 3;
    if (adds || tally.searches() < end || tally.searches() == first_ + outcomes_.size() ||
        active_.is_finished_at(tally) || passes_allowed(tally) != allowed || !decides(tally))
      break;
    active_.end_round(update, update.additions.size());
  }
  double discarded = 0;
  for (auto next = tally.searches() - first_; next < outcomes_.size(); ++next)
    discarded += outcomes_[next].seconds;
  outcomes_.clear();
  ended_ = 0;
  return {adds, discarded};
}

}  // namespace dxrun
