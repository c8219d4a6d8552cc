#include "engine/dispatch.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

namespace dxrun {
namespace {

// From so many ranks on, rank 0 only serves the others. That costs at most 3%.
constexpr std::size_t kRanksToOnlyServe = 32;
// Twice the widest vector, since a trial's next round waits for its slowest search.
constexpr std::size_t kSearchesHeld = 32;

}  // namespace

Dispatcher::Dispatcher(int ranks) : ranks_(ranks) {}

void Dispatcher::add_search(std::size_t trial, std::size_t arm, std::size_t round_size) {
  arms_.resize(std::max(arms_.size(), arm + 1));
  arms_[arm].waiting.push_back(trial);
  arms_[arm].round_size = round_size;
  ++waiting_;
}

void Dispatcher::done(int rank, Errand errand, double seconds) {
  --out_;
  auto& [searches, jobs] = ranks_[rank];
  if (errand.kind == Errand::Kind::kScore) {
    --jobs;
    return;
  }
  const auto held = std::ranges::find(searches, errand.index, [](auto one) { return one.first; });
  ++arms_[held->second].finished;
  arms_[held->second].seconds += seconds;
  ++finished_;
  seconds_ += seconds;
  searches.erase(held);
}

// The costliest, so that it does not end last; but the cheapest for a rank that is busy with a
// costly one. An arm with no finished trial counts as costly. Among equals, the least started.
std::size_t Dispatcher::choose_arm(const Rank& rank) const {
  const auto expected = [&](std::size_t arm) {
    return arms_[arm].finished == 0 ? std::numeric_limits<double>::infinity()
                                    : arms_[arm].seconds / static_cast<double>(arms_[arm].finished);
  };
  const bool burdened = std::ranges::any_of(rank.searches, [&](auto held) {
    return finished_ > 0 && expected(held.second) > 2 * seconds_ / static_cast<double>(finished_);
  });
  const auto order = [&](std::size_t arm) {
    return std::tuple{arms_[arm].waiting.empty(), burdened ? expected(arm) : -expected(arm),
                      arms_[arm].started};
  };
  std::size_t best = 0;
  for (std::size_t arm = 1; arm < arms_.size(); ++arm) {
    if (order(arm) < order(best)) best = arm;
  }
  return best;
}

std::optional<Errand> Dispatcher::next_for(int rank) {
  const bool root_works = ranks_.size() < kRanksToOnlyServe;
  if (closed_ || (rank == 0 && !root_works)) return std::nullopt;
  auto& [searches, jobs] = ranks_[rank];
  if (waiting_ > 0) {
    std::size_t held = 0;
    for (const auto& [trial, arm] : searches) held += arms_[arm].round_size;
    if (held >= kSearchesHeld) return std::nullopt;
    auto& arm = arms_[searches.emplace_back(0, choose_arm(ranks_[rank])).second];
    searches.back().first = arm.waiting.front();
    arm.waiting.pop_front();
    ++arm.started;
    --waiting_;
    return Errand{Errand::Kind::kSearch, searches.back().first};
  }
  // While rank 0 is in a job of its own it cannot answer, so the others have some in hand.
  const std::size_t in_hand = root_works && rank > 0 ? 4 : 1;
  if (jobs_.empty() || !searches.empty() || jobs >= in_hand) return std::nullopt;
  ++jobs;
  const auto job = jobs_.front();
  jobs_.pop_front();
  return Errand{Errand::Kind::kScore, job};
}

std::vector<std::pair<int, Errand>> Dispatcher::deal() {
  std::vector<std::pair<int, Errand>> dealt;
  for (bool any = true; std::exchange(any, false);) {
    for (auto rank = static_cast<int>(ranks_.size()) - 1; rank >= 0; --rank) {
      const auto errand = next_for(rank);
      if (!errand) continue;
      dealt.emplace_back(rank, *errand);
      any = true;
    }
  }
  out_ += dealt.size();
  return dealt;
}

}  // namespace dxrun
