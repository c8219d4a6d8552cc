#include "search/fuzzing/corpus.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace dxrun {

void Corpus::add(const Entry& entry) {
  if (rules_.pick == Pick::kNewest) left_.push_back(entries_.size());
  entries_.push_back(entry);
}

void Corpus::apply(const CorpusChange& change, bool added_coverage) {
  using Kind = CorpusChange::Kind;
  if (change.kind == Kind::kNone) return;
  if (change.kind == Kind::kSeed) return add({.seed = change.index});
  auto& entry = entries_.at(change.index);
  if (change.kind == Kind::kPick) {
    ++entry.picks;
    next_ = change.index + 1;
    // It leaves at once, and comes back below its first mutant that joins.
    if (rules_.pick == Pick::kNewest && !std::exchange(entry.has_left, true))
      left_.erase(std::ranges::find(std::views::reverse(left_), change.index).base() - 1);
    return;
  }
  if ((change.kind == Kind::kMutantIfNew && !added_coverage) || mutants_ == rules_.most_mutants ||
      entry.steps + 1U >= kMostSteps)
    return;
  if (std::exchange(entry.has_left, false)) left_.push_back(change.index);
  ++mutants_;
  add({.seed = entry.seed,
       .parent = change.index,
       .mutation = change.mutation,
       .steps = static_cast<std::uint16_t>(entry.steps + 1)});
}

std::vector<std::uint32_t> Corpus::pick(std::size_t count, Rng rng) const {
  std::vector<std::uint32_t> picked;
  for (auto next = next_; picked.size() < count;) {
    if (rules_.pick == Pick::kUniform) {
      picked.push_back(rng.below(entries_.size()));
    } else if (rules_.pick == Pick::kRecent) {
      picked.push_back(pick_recent(entries_.size(), rng));
    } else if (rules_.pick == Pick::kNewest) {
      picked.push_back(left_[left_.size() - 1 - (picked.size() % left_.size())]);
    } else {
      if (next >= entries_.size()) next = 0;
      const float lost = rules_.chance_lost * static_cast<float>(entries_[next].picks);
      if (rng.uniform(0, 1) < std::max(rules_.least_chance, rules_.first_chance - lost))
        picked.push_back(next);
      ++next;
    }
  }
  return picked;
}

std::vector<Mutation> Corpus::steps_to(std::uint32_t entry) const {
  std::vector<Mutation> steps(entries_[entry].steps);
  for (auto step = steps.rbegin(); step != steps.rend(); ++step, entry = entries_[entry].parent)
    *step = entries_[entry].mutation;
  return steps;
}

std::size_t pick_recent(std::size_t entries, Rng& rng) {
  const auto newest = std::min<std::size_t>(entries, 5);
  const auto candidate = rng.below(newest + 1);
  return candidate == newest ? rng.below(entries) : entries - 1 - candidate;
}

}  // namespace dxrun
