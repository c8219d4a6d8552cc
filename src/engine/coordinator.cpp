#include "engine/coordinator.hpp"

#include <algorithm>

#include "engine/measuring/observing_evaluator.hpp"
#include "engine/stage_job.hpp"
#include "parallel/scheduling.hpp"
#include "parallel/serialize.hpp"

namespace dxrun {
namespace {

// What its searches have taken so far, starting from a guess.
double expected_seconds(const TrialResult& result) {
  constexpr double kSecondsPerMultiplyAdd = 1e-9;
  double guess = 0;
  for (const auto& model : result.trial.models)
    guess += kSecondsPerMultiplyAdd * static_cast<double>(model->graph.multiply_adds());
  return (result.tally.seconds + guess) / static_cast<double>(result.tally.searches() + 1);
}

Bytes for_other_ranks(std::span<const TrialNews> notice) {
  std::vector<TrialNews> brief;
  for (const auto& [update, joins, merges] : notice)
    brief.push_back({{update.trial, update.tally, {}, update.additions}, joins, merges});
  return pack(brief);
}

}  // namespace

void Coordinator::take(const JobResult& result) {
  const auto places = std::move(shards_.extract(result.index).mapped());
  auto outcomes = unpack<std::vector<Outcome>>(result.value);
  under_way_ -= places.size();
  for (std::size_t i = 0; const auto [trial, position] : places) {
    auto& round = rounds_.at(trial);
    round.outcome(position) = std::move(outcomes.at(i++));
    if (round.is_searched()) (round.is_decided() ? decided_ : undecided_).insert(trial);
  }
}

// The active trials are always the first that have not finished, also after a resume.
std::vector<TrialNews> Coordinator::next_notice(bool stopping) {
  std::vector<TrialNews> notice;
  if (keeps_step() && !shards_.empty()) return notice;
  for (const auto trial : std::exchange(decided_, {})) {
    auto& news = notice.emplace_back(TrialNews{{trial}});
    const auto closed = rounds_.at(trial).close(news.update);
    world_.timings().totals.repeated += closed.discarded_seconds;
    news.merges = closed.adds && result_of(trial).trial.method.merges_by_or();
  }
  for (auto active = rounds_.size(); !stopping && !joining_.empty() && active < kMostActiveTrials;
       ++active) {
    const auto trial = joining_.extract(joining_.begin()).value();
    notice.push_back({{trial, result_of(trial).tally, {}, log_.additions(trial)}, true});
  }
  return notice;
}

void Coordinator::enter(std::vector<TrialNews> notice) {
  std::vector<PackedUpdate> closed;
  for (auto& [update, joins, merges] : notice) {
    if (update.state == TrialState::kFinished) {
      rounds_.erase(update.trial);
      result_of(update.trial).state = TrialState::kFinished;
      finished_.push_back(update.trial);
    } else {
      rounds_.try_emplace(update.trial, spread_.active(update.trial));
      idle_.insert(update.trial);
    }
    if (!joins) closed.push_back(pack_update(std::move(update), /*compress=*/false));
  }
  const Stopwatch writing;
  if (!closed.empty()) log_.append(std::move(closed));
  world_.timings().totals.writing += writing.seconds();
}

Worker::Orders Coordinator::advance(bool stopping) {
  Worker::Orders orders;
  for (;;) {
    if (auto notice = spread_.take_in()) enter(std::move(*notice));
    if (spread_.has_notices()) break;
    auto notice = next_notice(stopping);
    if (notice.empty()) break;
    if (world_.size() > 1) orders.notices.push_back(for_other_ranks(notice));
    orders.needs_all_ranks |= std::ranges::any_of(notice, &TrialNews::merges);
    spread_.hear(std::move(notice));
  }
  open(std::exchange(undecided_, {}), orders.jobs);
  if (!stopping && (!keeps_step() || is_settled())) open(std::exchange(idle_, {}), orders.jobs);
  return orders;
}

// Trials with the same models go next to each other, and each one's seeds in order.
void Coordinator::open(const std::set<std::size_t>& trials, std::vector<Job>& jobs) {
  std::vector<std::vector<Shard::Place>> alike;
  std::map<std::pair<Models, bool>, std::size_t> lists;
  for (const auto trial : trials) {
    const auto& models = result_of(trial).trial.models;
    const bool observes = observes_while_searching(result_of(trial).trial, backend_);
    const auto [list, is_new] = lists.try_emplace({models, observes}, alike.size());
    if (is_new) alike.emplace_back();
    std::optional<std::size_t> wanted;
    if (!keeps_step())
      wanted = searches_wanted(world_.size(), backend_.batch_size(models), rounds_.size());
    const auto [first, end] = rounds_.at(trial).open(wanted);
    under_way_ += end - first;
    for (auto position = first; position < end; ++position)
      alike[list->second].push_back({trial, position});
  }
  for (const auto& places : alike) partition_alike(places, jobs);
}

void Coordinator::partition_alike(std::span<const Shard::Place> places, std::vector<Job>& jobs) {
  // A rank must hold enough quick searches to last until it is given more.
  constexpr double kSecondsOfShare = 5e-3;
  constexpr double kLeastShareEach = 1e-3;
  const auto& first = result_of(places.front().trial);
  const auto group = backend_.group_size(first.trial.models, places.size());
  const double of_slot = ratio(1, backend_.batch_size(first.trial.models));
  const double share_each =
      group > 1
          ? 1
          : std::min(of_slot, std::max(expected_seconds(first) / kSecondsOfShare, kLeastShareEach));
  const auto sizes = group > 1 ? std::vector((places.size() + group - 1) / group, group)
                               : partition(places.size(), under_way_, share_each, world_.size());
  for (const auto size : sizes) {
    const auto own = places.first(std::min(size, places.size()));
    places = places.subspan(own.size());
    Shard shard{{own.begin(), own.end()}, share_each, spread_.notices_taken()};
    jobs.push_back({.index = StageJob{next_shard_++, StageJob::kShard}.index(),
                    .cost = kUrgent,
                    .share = group > 1 ? 1 : share_each * static_cast<double>(own.size()),
                    .argument = pack(shard),
                    .for_worker = true});
    shards_[jobs.back().index] = std::move(shard.places);
  }
}

}  // namespace dxrun
