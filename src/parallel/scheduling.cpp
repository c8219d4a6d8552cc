#include "parallel/scheduling.hpp"

#include <algorithm>

namespace dxrun {

std::vector<std::size_t> partition(std::size_t searches, std::size_t under_way, double share_each,
                                   int ranks) {
  constexpr double kLeastShare = 1.5;
  constexpr double kMostShare = 8;
  constexpr std::size_t kShardsPerRank = 4;
  const auto count_for = [&](double share) { return static_cast<std::size_t>(share / share_each); };
  // A round that cannot fill the ranks is spread over them, since a generator's own work does not
  // run in lanes.
  const auto least = std::clamp<std::size_t>(under_way / ranks, 1, count_for(kLeastShare));
  std::vector<std::size_t> sizes;
  for (; searches > 0; searches -= sizes.back()) {
    const auto fair = searches / (kShardsPerRank * ranks);
    sizes.push_back(std::min(searches, std::clamp(fair, least, count_for(kMostShare))));
  }
  return sizes;
}

int JobScheduler::room_at(double held) {
  constexpr double kRounding = 1e-6;
  return std::clamp(2 - static_cast<int>(held + kRounding), 0, 2);
}

void JobScheduler::add(Job job) {
  if (job.for_worker) ++waiting_for_workers_;
  waiting_.emplace(job.cost, std::move(job));
}

std::optional<std::pair<int, Job>> JobScheduler::next(bool only_urgent) {
  // From so many ranks on, rank 0 only serves the others. That costs at most 3%.
  constexpr std::size_t kRanksToOnlyServe = 32;
  constexpr std::size_t kPlentyPerRank = 4;
  if (waiting_.empty()) return std::nullopt;
  const auto& job = waiting_.begin()->second;
  const bool urgent = job.cost == kUrgent;
  if (only_urgent && !urgent) return std::nullopt;
  // Among equals the highest rank wins, since rank 0 also keeps the journal.
  Rank* least = nullptr;
  for (auto index = ranks_.size(); index-- > (ranks_.size() >= kRanksToOnlyServe ? 1 : 0);) {
    auto& rank = ranks_[index];
    if ((rank.jobs == 0 || rank.for_worker == job.for_worker) &&
        (least == nullptr || rank.held < least->held))
      least = &rank;
  }
  // Work in reserve hides the wait for rank 0's answer, but toward the end it would be uneven.
  const auto alike = job.for_worker ? waiting_for_workers_ : waiting_.size();
  const bool plenty = alike > (urgent ? 1 : kPlentyPerRank) * ranks_.size();
  if (least == nullptr || room_at(least->held) < (plenty ? 1 : 2)) return std::nullopt;
  *least = {least->held + job.share, least->jobs + 1, job.for_worker};
  if (job.for_worker) --waiting_for_workers_;
  return std::pair{static_cast<int>(least - ranks_.data()),
                   std::move(waiting_.extract(waiting_.begin()).mapped())};
}

void JobScheduler::finish(int rank) {
  if (--ranks_[rank].jobs == 0) ranks_[rank].held = 0;
}

}  // namespace dxrun
