#include "engine/spread_trials.hpp"

#include <algorithm>
#include <bit>

#include "parallel/serialize.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kBitsPerWord = 64;

std::size_t words_of(const ModelCoverage& guide) { return guide.suite->bitmap()->words().size(); }

// Takes the guides' words from the front of `words`.
std::vector<Addition> additions_in(std::span<std::uint64_t>& words, const ActiveTrial& active) {
  std::vector<Addition> additions;
  for (std::uint32_t model = 0; model < active.guides.size(); ++model) {
    const auto count = words_of(active.guides[model]);
    std::vector<std::size_t> items;
    for (std::size_t i = 0; i < count; ++i) {
      for (auto word = words[i]; word != 0; word &= word - 1)
        items.push_back((i * kBitsPerWord) + std::countr_zero(word));
    }
    if (!items.empty()) additions.push_back({model, {std::move(items)}});
    words = words.subspan(count);
  }
  return additions;
}

}  // namespace

const Trial& SpreadTrials::first_trial(const HeldShard& held) const {
  return result_of(held.shard.places.front().trial).trial;
}

void SpreadTrials::start(const Job& job) {
  auto& held = shards_.emplace_back(HeldShard{job, unpack<Shard>(job.argument)});
  held.outcomes.resize(held.shard.places.size());
  begin_shards();
}

void SpreadTrials::begin_shards() {
  for (auto& held : shards_) {
    if (!held.tasks.empty() || held.shard.notices > notices_taken_) continue;
    for (const auto [trial, position] : held.shard.places)
      held.tasks.push_back(active(trial).task(position));
    std::vector<Searcher::Search> group;
    for (std::size_t i = 0; i < held.tasks.size(); ++i)
      group.emplace_back(&held.tasks[i], &held.outcomes[i]);
    searcher_.submit(first_trial(held), std::move(group));
  }
}

JobResult SpreadTrials::end(HeldShard& held) {
  double seconds = 0;
  for (std::size_t i = 0; auto& outcome : held.outcomes) {
    const auto [trial, position] = held.shard.places[i++];
    world_.timings().totals.evaluations += outcome.evaluations;
    seconds += outcome.seconds;
    outcome.kept_additions =
        !outcome.additions.empty() && result_of(trial).trial.method.merges_by_or();
    if (outcome.kept_additions)
      copies_.at(trial).kept[position] = std::exchange(outcome.additions, {});
  }
  return {held.job.index, pack(held.outcomes), seconds};
}

void SpreadTrials::go_on(std::vector<JobResult>& ended) {
  shards_.remove_if([&](HeldShard& held) {
    while (held.ended < held.outcomes.size() && held.outcomes[held.ended].ended) ++held.ended;
    if (held.ended < held.outcomes.size()) return false;
    ended.push_back(end(held));
    return true;
  });
}

double SpreadTrials::load() const {
  std::map<Models, double> loads;
  double most = 0;
  for (const auto& held : shards_) {
    const auto open = std::ranges::count(held.outcomes, false, &Outcome::ended);
    most = std::max(most, loads[first_trial(held).models] += std::min(
                              held.job.share, held.shard.share_each * static_cast<double>(open)));
  }
  return most;
}

// What this rank's searches that count have covered, with the guides' bitmaps end to end.
Bitmap SpreadTrials::own_gains(std::span<const TrialNews> notice) const {
  std::vector<std::size_t> items;
  std::size_t size = 0;
  for (const auto& news : notice) {
    if (!news.merges) continue;
    const auto& [active, kept] = copies_.at(news.update.trial);
    std::vector<std::size_t> starts;
    for (const auto& guide : active.guides)
      starts.push_back(std::exchange(size, size + (kBitsPerWord * words_of(guide))));
    for (const auto& [position, additions] : kept) {
      if (position >= news.update.tally.searches()) break;
      for (const auto& [model, observation, corpus] : additions) {
        for (const auto item : observation.items) items.push_back(starts[model] + item);
      }
    }
  }
  Bitmap gains{size};
  for (const auto item : items) gains.set(item);
  return gains;
}

std::optional<std::vector<TrialNews>> SpreadTrials::take_in() {
  if (notices_.empty()) return std::nullopt;
  if (!gains_) world_.start_reduce_or(gains_.emplace(own_gains(notices_.front())).words());
  if (world_.is_reducing()) return std::nullopt;
  auto notice = std::move(notices_.front());
  notices_.pop_front();
  auto words = gains_->words();
  for (auto& [update, joins, merges] : notice) {
    if (joins) copies_.emplace(update.trial, Copy{{result_of(update.trial), calibrations_}});
    auto& copy = copies_.at(update.trial);
    if (merges) update.additions = additions_in(words, copy.active);
    copy.kept.clear();
    copy.active.end_round(update);
    if (update.state == TrialState::kFinished) copies_.erase(update.trial);
  }
  gains_.reset();
  ++notices_taken_;
  begin_shards();
  return notice;
}

}  // namespace dxrun
