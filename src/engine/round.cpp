#include "engine/round.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "parallel/scheduling.hpp"

namespace dxrun {
namespace {

bool counts_per_seed(const Budget& budget) {
  return budget.passes != kUnlimited || budget.findings != kUnlimited;
}

class Round {
 public:
  Round(const Communicator& world, BatcherCache& batchers, std::span<const ActiveTrial> actives)
      : world_{world}, batchers_{batchers}, actives_{actives} {
    for (const auto& flight : actives)
      result_.updates.push_back({flight.result->index, flight.result->tally});
  }

  RoundResult run() && {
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
    return std::move(result_);
  }

 private:
  struct Item {
    std::size_t flight = 0;
    std::size_t position = 0;
    std::size_t unit = 0;   // the searches of a unit stay on one rank
    std::size_t batch = 0;  // and those of a batch may share slots
    bool accepted = true;
    Outcome outcome;
  };

  const Trial& trial(std::size_t flight) const { return actives_[flight].result->trial; }
  const Tally& before(std::size_t flight) const { return actives_[flight].result->tally; }
  bool mine(const Item& item) const { return std::cmp_equal(owners_[item.unit], world_.rank()); }

  // Trials with the same models go next to each other, and each one's seeds in order.
  void list_searches() {
    std::vector<bool> listed(actives_.size());
    for (std::size_t leader = 0; leader < actives_.size(); ++leader) {
      const auto group = batchers_.backend().group_size(trial(leader).models);
      std::size_t count = 0;
      for (auto flight = leader; flight < actives_.size() && (flight == leader || count > 0);
           ++flight) {
        if (listed[flight] || trial(flight).models != trial(leader).models) continue;
        listed[flight] = true;
        const auto first = before(flight).seeds;
        const auto end = trial(flight).round_end(before(flight));
        for (auto position = first; position < end; ++position) {
          if (count++ % group == 0) ++units_;
          items_.push_back({flight, position, units_ - 1, group == 1 ? leader : units_ - 1});
        }
      }
    }
  }

  // A search is expected to take what its trial's have taken so far, starting from a guess.
  double expected_cost(std::size_t flight) const {
    constexpr double kSecondsPerMultiplyAdd = 1e-10;
    double guess = 0;
    for (const auto& model : trial(flight).models)
      guess += kSecondsPerMultiplyAdd * static_cast<double>(model->graph.multiply_adds());
    return (before(flight).seconds + guess) / static_cast<double>(before(flight).seeds + 1);
  }

  void assign() {
    if (world_.is_root()) {
      for (std::size_t flight = 0; flight < actives_.size(); ++flight)
        expected_.push_back(expected_cost(flight));
      std::vector<double> costs(units_);
      for (const auto& item : items_) costs[item.unit] += expected_[item.flight];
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
    for (const auto* item : batch) {
      const auto& of = trial(item->flight);
      tasks.push_back(of.task(item->position, actives_[item->flight].guides,
                              of.budget.passes - before(item->flight).passes));
    }
    auto outcomes = batchers_.batcher(trial(batch.front()->flight).models).run(tasks);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      result_.evaluations += outcomes[i].evaluations;
      batch[i]->outcome = std::move(outcomes[i]);
    }
  }

  void apply_budgets() {
    std::vector<std::uint64_t> spent;
    for (const auto& item : items_) {
      if (!counts_per_seed(trial(item.flight).budget)) continue;
      spent.push_back(item.outcome.passes);
      spent.push_back(std::ranges::count_if(item.outcome.findings,
                                            [](const Finding& f) { return f.step > 0; }));
    }
    world_.reduce_sum(spent);
    auto next = spent.begin();
    for (auto& item : items_) {
      const auto& budget = trial(item.flight).budget;
      auto& tally = result_.updates[item.flight].tally;
      if (counts_per_seed(budget)) {
        const auto passes = *next++;
        const auto found = *next++;
        item.accepted = budget.admits(tally, item.position, passes);
        if (!item.accepted) continue;
        tally.passes += passes;
        tally.found += found;
      }
      ++tally.seeds;
    }
  }

  void merge_coverage() {
    constexpr std::size_t kBits = 64;
    std::vector<std::vector<std::size_t>> starts(actives_.size());  // in words, by model
    std::size_t size = 0;
    for (std::size_t flight = 0; flight < actives_.size(); ++flight) {
      if (!trial(flight).method.merges_by_or()) continue;
      for (const auto& guide : actives_[flight].guides) {
        starts[flight].push_back(std::exchange(size, size + guide.suite->bitmap()->words().size()));
      }
    }
    Bitmap gained{size * kBits};
    for (auto& item : items_) {
      if (!item.accepted || starts[item.flight].empty()) continue;
      for (const auto& [model, observation] : std::exchange(item.outcome.additions, {})) {
        for (const auto bit : observation.items)
          gained.set((starts[item.flight][model] * kBits) + bit);
      }
    }
    world_.reduce_or(gained.words());
    for (std::size_t flight = 0; flight < actives_.size(); ++flight) {
      for (std::uint32_t model = 0; model < starts[flight].size(); ++model) {
        const auto words = gained.words().subspan(
            starts[flight][model], actives_[flight].guides[model].suite->bitmap()->words().size());
        std::vector<std::size_t> bits;
        for (std::size_t i = 0; i < words.size(); ++i) {
          for (auto word = words[i]; word != 0; word &= word - 1)
            bits.push_back((i * kBits) + std::countr_zero(word));
        }
        if (!bits.empty()) result_.updates[flight].additions.push_back({model, {std::move(bits)}});
      }
    }
  }

  void collect() {
    std::vector<Outcome> own;
    for (auto& item : items_) {
      if (!mine(item)) continue;
      if (!item.accepted)
        item.outcome = {.slot_seconds = item.outcome.slot_seconds,
                        .own_seconds = item.outcome.own_seconds};
      for (auto& finding : item.outcome.findings) {
        if (!trial(item.flight).needs_inputs) finding.input = {};
      }
      own.push_back(std::move(item.outcome));
    }
    const auto messages = world_.gather(world_.is_root() ? Bytes{} : pack(own));
    if (!world_.is_root()) return;
    std::vector<std::vector<Outcome>> by_rank(messages.size());
    by_rank[0] = std::move(own);
    for (std::size_t rank = 1; rank < messages.size(); ++rank)
      by_rank[rank] = unpack<Outcome>(messages[rank]);

    std::vector<std::size_t> taken(by_rank.size());
    auto& timings = world_.timings();
    const auto round = timings.rounds++;
    result_.findings.resize(actives_.size());
    for (std::size_t flight = 0; flight < actives_.size(); ++flight)
      result_.updates[flight].tally = before(flight);
    for (const auto& item : items_) {
      const auto owner = owners_[item.unit];
      auto& outcome = by_rank[owner].at(taken[owner]++);
      timings.searches.push_back({round, static_cast<std::uint32_t>(item.unit),
                                  static_cast<std::uint32_t>(item.batch), owner,
                                  expected_[item.flight], static_cast<float>(outcome.slot_seconds),
                                  static_cast<float>(outcome.own_seconds)});
      if (!item.accepted) continue;
      result_.updates[item.flight].tally.add(outcome);
      std::ranges::copy(outcome.notes, std::back_inserter(result_.updates[item.flight].notes));
      std::ranges::move(outcome.findings, std::back_inserter(result_.findings[item.flight]));
      std::ranges::move(outcome.additions,
                        std::back_inserter(result_.updates[item.flight].additions));
    }
  }

  void share_additions() {
    const auto needs_them = [](const ActiveTrial& flight) {
      return !flight.guides.empty() && !flight.result->trial.method.merges_by_or();
    };
    if (world_.size() == 1 || std::ranges::none_of(actives_, needs_them)) return;
    const auto bytes = world_.broadcast(world_.is_root() ? pack(result_.updates) : Bytes{});
    if (!world_.is_root()) result_.updates = unpack<TrialUpdate>(bytes);
  }

  const Communicator& world_;
  BatcherCache& batchers_;
  std::span<const ActiveTrial> actives_;
  std::vector<Item> items_;
  std::size_t units_ = 0;
  std::vector<std::uint32_t> owners_;  // by unit
  std::vector<double> expected_;       // for a search of each flight; on rank 0
  RoundResult result_;
};

}  // namespace

ActiveTrial::ActiveTrial(TrialResult& of, Calibrations& calibrations) : result{&of} {
  const auto& method = of.trial.method;
  of.guided.clear();
  if (!method.guide) return;
  for (const auto& model : of.trial.models) {
    auto& guide = guides.emplace_back(calibrations.start(method.guide, model));
    if (method.generator->counts_hits()) guide.count_hits();
    of.guided.push_back(guide.suite->score());
  }
}

bool ActiveTrial::finished() const {
  const auto& [trial, tally] = std::tie(result->trial, result->tally);
  return tally.seeds == trial.seeds->size() || tally.found >= trial.budget.findings ||
         trial.budget.passes - tally.passes < trial.least_passes() ||
         (trial.budget.coverage && result->guide_reached(*trial.budget.coverage));
}

void ActiveTrial::add(std::span<const Addition> additions) {
  for (const auto& [model, observation] : additions) guides.at(model).add(observation);
  for (std::size_t model = 0; !additions.empty() && model < guides.size(); ++model)
    result->guided[model] = guides[model].suite->score();
}

void ActiveTrial::apply(TrialUpdate& update) {
  const auto& tally = result->tally = update.tally;
  add(update.additions);
  update.state = finished() ? TrialState::kFinished : TrialState::kUnderWay;
  update.guided = result->guided;
  update.curve = {
      {tally.seeds, tally.steps, tally.found, tally.confirmed, result->guided_in_all().covered}};
}

RoundResult run_round(const Communicator& world, BatcherCache& batchers,
                      std::span<const ActiveTrial> actives) {
  return Round{world, batchers, actives}.run();
}

}  // namespace dxrun
