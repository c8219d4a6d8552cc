#include <algorithm>
#include <bit>

#include "engine/active_trial.hpp"
#include "parallel/scheduling.hpp"
#include "parallel/serialize.hpp"

namespace dxrun {
namespace {

bool counts_per_seed(const Budget& budget) {
  return budget.passes != kUnlimited || budget.findings != kUnlimited;
}

class Round {
 public:
  Round(const Communicator& world, BatcherCache& batchers, std::span<const ActiveTrial> actives)
      : world_{world}, batchers_{batchers}, actives_{actives} {
    for (const auto& active : actives)
      updates_.push_back({active.result->index, active.result->tally});
  }

  std::vector<TrialUpdate> run() && {
    list_searches();
    assign();
    const Stopwatch watch;
    search();
    world_.timings().totals.working += watch.seconds();
    world_.wait_for_all();
    apply_budgets();
    merge_coverage();
    collect();
    share_additions();
    return std::move(updates_);
  }

 private:
  struct Item {
    std::size_t active = 0;
    std::size_t position = 0;
    std::size_t unit = 0;   // the searches of a unit stay on one rank
    std::size_t batch = 0;  // and those of a batch may share slots
    bool accepted = true;
    Outcome outcome;
  };

  const Trial& trial(std::size_t active) const { return actives_[active].result->trial; }
  const Tally& before(std::size_t active) const { return actives_[active].result->tally; }
  bool mine(const Item& item) const { return std::cmp_equal(owners_[item.unit], world_.rank()); }

  // Trials with the same models go next to each other, and each one's seeds in order.
  void list_searches() {
    std::vector<bool> listed(actives_.size());
    for (std::size_t leader = 0; leader < actives_.size(); ++leader) {
      if (listed[leader]) continue;
      const auto first = items_.size();
      for (auto active = leader; active < actives_.size(); ++active) {
        if (trial(active).models != trial(leader).models) continue;
        listed[active] = true;
        const auto end = trial(active).round_end(before(active));
        for (auto position = before(active).searches(); position < end; ++position)
          items_.push_back({active, position});
      }
      const auto alike = std::span{items_}.subspan(first);
      const auto group = batchers_.backend().group_size(trial(leader).models, alike.size());
      for (std::size_t count = 0; auto& item : alike) {
        if (count++ % group == 0) ++units_;
        item.unit = units_ - 1;
        item.batch = group == 1 ? leader : item.unit;
      }
    }
  }

  // A search is expected to take what its trial's have taken so far, starting from a guess.
  double expected_cost(std::size_t active) const {
    constexpr double kSecondsPerMultiplyAdd = 1e-10;
    double guess = 0;
    for (const auto& model : trial(active).models)
      guess += kSecondsPerMultiplyAdd * static_cast<double>(model->graph.multiply_adds());
    return (before(active).seconds + guess) / static_cast<double>(before(active).searches() + 1);
  }

  void assign() {
    if (world_.is_root()) {
      for (std::size_t active = 0; active < actives_.size(); ++active)
        expected_.push_back(expected_cost(active));
      std::vector<double> costs(units_);
      for (const auto& item : items_) costs[item.unit] += expected_[item.active];
      owners_ = partition(costs, world_.size());
    }
    owners_ = from_bytes<std::uint32_t>(world_.broadcast(to_bytes(owners_)));
  }

  void search() {
    std::vector<Item*> batch;
    for (auto& item : items_) {
      if (!mine(item)) continue;
      if (!batch.empty() && item.batch != batch.back()->batch)
        search_together(std::exchange(batch, {}));
      batch.push_back(&item);
    }
    if (!batch.empty()) search_together(batch);
  }

  void search_together(const std::vector<Item*>& batch) {
    std::vector<Task> tasks;
    for (const auto* item : batch) tasks.push_back(actives_[item->active].task(item->position));
    auto outcomes = batchers_.batcher(trial(batch.front()->active).models).run(tasks);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      world_.timings().totals.evaluations += outcomes[i].evaluations;
      batch[i]->outcome = std::move(outcomes[i]);
    }
  }

  void apply_budgets() {
    std::vector<std::uint64_t> spent;
    for (const auto& item : items_) {
      if (!counts_per_seed(trial(item.active).budget)) continue;
      spent.push_back(item.outcome.passes);
      spent.push_back(std::ranges::count_if(item.outcome.findings,
                                            [](const Finding& f) { return f.step > 0; }));
    }
    world_.reduce_sum(spent);
    auto next = spent.begin();
    for (auto& item : items_) {
      const auto& budget = trial(item.active).budget;
      auto& tally = updates_[item.active].tally;
      if (counts_per_seed(budget)) {
        const auto passes = *next++;
        const auto found = *next++;
        item.accepted = budget.admits(tally, item.position, passes);
        if (!item.accepted) continue;
        tally.passes += passes;
        tally.found += found;
      }
      ++(item.position < trial(item.active).seeds->size() ? tally.seeds : tally.picks);
    }
  }

  void merge_coverage() {
    constexpr std::size_t kBits = 64;
    std::vector<std::vector<std::size_t>> starts(actives_.size());  // in words, by model
    std::size_t size = 0;
    for (std::size_t active = 0; active < actives_.size(); ++active) {
      if (!trial(active).method.merges_by_or()) continue;
      for (const auto& guide : actives_[active].guides)
        starts[active].push_back(std::exchange(size, size + guide.suite->bitmap()->words().size()));
    }
    Bitmap gained{size * kBits};
    for (auto& item : items_) {
      if (!item.accepted || starts[item.active].empty()) continue;
      for (const auto& [model, observation, corpus] : std::exchange(item.outcome.additions, {})) {
        for (const auto bit : observation.items)
          gained.set((starts[item.active][model] * kBits) + bit);
      }
    }
    world_.reduce_or(gained.words());
    for (std::size_t active = 0; active < actives_.size(); ++active) {
      for (std::uint32_t model = 0; model < starts[active].size(); ++model) {
        const auto words = gained.words().subspan(
            starts[active][model], actives_[active].guides[model].suite->bitmap()->words().size());
        std::vector<std::size_t> bits;
        for (std::size_t i = 0; i < words.size(); ++i) {
          for (auto word = words[i]; word != 0; word &= word - 1)
            bits.push_back((i * kBits) + std::countr_zero(word));
        }
        if (!bits.empty()) updates_[active].additions.push_back({model, {std::move(bits)}});
      }
    }
  }

  void collect() {
    std::vector<Outcome> own;
    for (auto& item : items_) {
      if (!mine(item)) continue;
      auto& outcome = item.outcome;
      if (!item.accepted)
        outcome = {.passes = outcome.passes,
                   .slot_seconds = outcome.slot_seconds,
                   .own_seconds = outcome.own_seconds};
      own.push_back(std::move(outcome));
    }
    auto messages = world_.gather(world_.is_root() ? Bytes{} : pack(own));
    if (!world_.is_root()) return;
    std::vector<std::vector<Outcome>> by_rank(messages.size());
    by_rank[0] = std::move(own);
    for (std::size_t rank = 1; rank < messages.size(); ++rank)
      by_rank[rank] = unpack<std::vector<Outcome>>(std::exchange(messages[rank], {}));

    std::vector<std::size_t> taken(by_rank.size());
    auto& timings = world_.timings();
    const auto round = timings.rounds++;
    for (std::size_t active = 0; active < actives_.size(); ++active)
      updates_[active].tally = before(active);
    for (const auto& item : items_) {
      const auto owner = owners_[item.unit];
      auto& outcome = by_rank[owner].at(taken[owner]++);
      timings.searches.push_back({round, static_cast<std::uint32_t>(item.unit),
                                  static_cast<std::uint32_t>(item.batch), owner,
                                  expected_[item.active], static_cast<float>(outcome.slot_seconds),
                                  static_cast<float>(outcome.own_seconds)});
      updates_[item.active].add(trial(item.active), item.position, std::move(outcome));
    }
  }

  void share_additions() {
    const auto needs_them = [](const ActiveTrial& active) {
      return (active.corpus || !active.guides.empty()) &&
             !active.result->trial.method.merges_by_or();
    };
    if (world_.size() == 1 || std::ranges::none_of(actives_, needs_them)) return;
    std::vector<std::vector<Addition>> all;
    for (auto& update : updates_) all.push_back(std::move(update.additions));
    const auto bytes = world_.broadcast(world_.is_root() ? pack(all) : Bytes{});
    if (!world_.is_root()) all = unpack<decltype(all)>(bytes);
    for (std::size_t active = 0; active < all.size(); ++active)
      updates_[active].additions = std::move(all[active]);
  }

  const Communicator& world_;
  BatcherCache& batchers_;
  std::span<const ActiveTrial> actives_;
  std::vector<Item> items_;
  std::size_t units_ = 0;
  std::vector<std::uint32_t> owners_;  // by unit
  std::vector<double> expected_;       // for a search of each trial; on rank 0
  std::vector<TrialUpdate> updates_;   // by active trial
};

}  // namespace

std::vector<TrialUpdate> run_round(const Communicator& world, BatcherCache& batchers,
                                   std::span<const ActiveTrial> actives) {
  return Round{world, batchers, actives}.run();
}

}  // namespace dxrun
