#include <algorithm>
#include <cmath>

#include "input/texts.hpp"
#include "search/vectors.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/criteria/order_tables.hpp"

namespace dxrun {
namespace {

// One trial's seeds on one model.
struct OrderedSeeds {
  const Trial* trial;
  std::shared_ptr<const Model> model;
  std::uint64_t rng_seed;
  PoolRows rows;  // in random order
  std::vector<BoundaryInputs> moved;
};

OrderedSeeds first_seeds(const Trial& trial, const std::shared_ptr<const Model>& model,
                         std::uint64_t rng_seed, std::size_t count) {
  return {&trial, model, rng_seed,
          to_vector(trial.rng.stream("ties").sample(count, count),
                    [&](auto i) { return (*trial.seeds)[i]; })};
}

double change_between(const InputSpace& space, const Encoded& seed, const Encoded& input) {
  if (space.is_text())
    return static_cast<double>(words_changed(stored_text(seed), stored_text(input)));
  return distance(space.decode(seed), space.decode(input)) / space.unit;
}

class Prioritisation final : public Study {
 public:
  explicit Prioritisation(Options& options)
      : budgets_{options.integers("budgets", {100}, kAtLeastOne, "inputs that can be labelled")},
        share_{options.number("share", 0.1, {0, 1, true},
                              "of the seeds that are made uncertain, or confident")},
        tested_{options.text("tested", "deepgini", "the order that is set against each other")},
        variations_{options},
        faults_{options} {
    for (const auto kind : read_choices(options, "pools", {kPoolKinds.begin(), kPoolKinds.end()},
                                        {"natural"}, "that are put in order"))
      kinds_.push_back(static_cast<PoolKind>(kind));
    if (!needs_search()) options.declare_idle("without the pools uncertain and confident", "share");
  }

  Value defaults(const Domain& domain) const override { return seeds_and_usual_measures(domain); }
  std::string content_hash() const override { return faults_.content_hash(); }

  void prepare(Experiment& experiment, Options& options) const override {
    require_labels(experiment, options);
    require_of_arms(experiment, options, "generator.name", "\"none\", since it orders the seeds",
                    [](const Arm& arm) { return !arm.method.generator->traits.changes_seeds; });
    require_true_controls(experiment, options);
    variations_.prepare(experiment.domain->space, options);
    faults_.prepare(experiment, options);
    if (contains(kinds_, PoolKind::kShifted) && !variations_.can_shift(experiment.domain->space))
      options.reject("pools", "has no corruption to make the shifted one with");
    for (const auto& arm : experiment.arms) {
      Leads::require_among(tested_, order_names(arm.measures), options);
      for (const auto& model : experiment.models_of(arm)) {
        if (needs_search() && model->graph.is_opaque())
          options.reject("pools", "needs the gradients of {}, which gives only its answers",
                         model->name);
        if (contains(kinds_, PoolKind::kClustered) && faults_.clusters_of(*model) == nullptr)
          options.reject("pools", "needs study.clusters for {}", model->name);
      }
    }
  }

  bool reads_inputs() const override { return false; }
  AnalysisCost try_analyses(StudyContext& context, const Trial& trial, double /*findings*/,
                            JobInput& job) const override {
    constexpr std::size_t kLeastSeeds = 32;
    const auto repetitions = static_cast<double>(context.experiment.repetitions);
    const auto& arm = *std::ranges::find(context.experiment.arms, trial.arm, &Arm::name);
    AnalysisCost cost;
    for (const auto& model : trial.models) {
      cost.seconds +=
          repetitions * seconds_for(trial.seeds->size(), kLeastSeeds, [&](std::size_t count) {
            auto seeds = first_seeds(trial, model, arm.rng_seed, count);
            seeds.moved = search_boundary(context.engine, trial, model, searched_rows(seeds), job);
            OrderTables tables{context.experiment.published, budgets_, tested_};
            for (const auto& pool : score(context.engine, seeds, job))
              tables.add(arm, {}, model->name, std::array{&pool});
          });
      constexpr std::size_t kOtherColumns = 4;
      const auto columns = order_names(arm.measures).size() + kOtherColumns;
      cost.table_bytes +=
          repetitions * static_cast<double>(trial.seeds->size() * columns * sizeof(double));
    }
    return cost;
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    auto groups = by_arm(experiment, results, {});
    std::vector<OrderedSeeds> parts;  // by arm, model and repetition
    for (const auto& group : groups) {
      for (const auto& model : group.trials.front().trial.models) {
        for (const auto& result : group.trials)
          parts.push_back(first_seeds(result.trial, model, group.arm.rng_seed, result.tally.seeds));
      }
    }
    search(context, parts);
    for (const auto& part : parts) {
      if (const auto pools = pools_of(part); pools.all.inputs.size() > pools.all.originals)
        observe_ahead(context, part.model, pools.all.inputs, part.trial->measuring.measures);
    }
    const auto scored = context.queue.map<std::vector<ScoredPool>>(
        "ordering", equal_jobs(parts.size()), [&](const Job& job, JobInput& input) {
          return score(context.engine, parts[job.index], input);
        });

    for (const auto& pools : scored) {
      if (!pools.front().misfit.empty()) throw Refusal{pools.front().misfit};
    }

    OrderTables tables{experiment.published, budgets_, tested_};
    for (std::span rest{scored}; auto& group : groups) {
      std::erase_if(group.label, [](const Field& field) { return field.name == "models"; });
      for (const auto& model : group.trials.front().trial.models) {
        for (std::size_t pool = 0; pool < kinds_.size(); ++pool) {
          tables.add(group.arm, group.label, model->name,
                     to_vector(rest.first(group.trials.size()),
                               [&](const auto& pools) { return &pools[pool]; }));
        }
        rest = rest.subspan(group.trials.size());
      }
    }
    return tables.tables();
  }

 private:
  bool needs_search() const {
    return contains(kinds_, PoolKind::kUncertain) || contains(kinds_, PoolKind::kConfident);
  }
  SuiteRows searched_rows(const OrderedSeeds& seeds) const {
    return std::span{seeds.rows}.first(
        needs_search() ? std::lround(share_ * static_cast<double>(seeds.rows.size())) : 0);
  }

  void search(StudyContext& context, std::span<OrderedSeeds> parts) const {
    constexpr std::size_t kSeedsPerJob = 16;
    std::vector<std::pair<OrderedSeeds*, SuiteRows>> shares;
    for (auto& part : parts) {
      for (auto rest = searched_rows(part); !rest.empty();
           rest = rest.subspan(shares.back().second.size()))
        shares.emplace_back(&part, rest.first(std::min(kSeedsPerJob, rest.size())));
    }
    if (shares.empty()) return;
    auto found = context.queue.map<std::vector<BoundaryInputs>>(
        "searching for boundaries", equal_jobs(shares.size()),
        [&](const Job& job, JobInput& input) {
          const auto [part, rows] = shares[job.index];
          return search_boundary(context.engine, *part->trial, part->model, rows, input);
        });
    for (std::size_t i = 0; i < shares.size(); ++i)
      std::ranges::move(found[i], std::back_inserter(shares[i].first->moved));
  }

  OrderedPools pools_of(const OrderedSeeds& seeds) const {
    return ordered_pools(variations_.added_to(pool_of(seeds.trial->data, seeds.rows),
                                              contains(kinds_, PoolKind::kRedundant),
                                              contains(kinds_, PoolKind::kShifted), seeds.rng_seed),
                         kinds_, seeds.trial->rng.stream("pools"), seeds.moved,
                         faults_.clusters_of(*seeds.model));
  }

  std::vector<ScoredPool> score(Engine& engine, const OrderedSeeds& seeds, JobInput& job) const {
    const auto& trial = *seeds.trial;
    const auto [all, rows] = pools_of(seeds);
    auto ranking =
        rank({engine, seeds.model, all.inputs, job}, trial.measuring.measures, rows, trial.rng);
    const auto faults = faults_.of(all, *trial.data, *seeds.model, ranking.answers);
    std::vector<ScoredPool> pools;
    for (const auto kind : kinds_) {
      const auto& own = rows[pools.size()];
      const auto in_pool = [&](const auto& values) {
        return to_vector(own, [&](auto row) { return values[row]; });
      };
      ScoredPool pool{kind, in_pool(all.seeds), {}, std::move(ranking.by_pool[pools.size()])};
      pool.misfit = faults_.misfit(all, *trial.data, *seeds.model, ranking.answers);
      // A changed input's cluster is not known, unless it is a near-copy of a seed in the pool.
      const bool has_clusters = contains(std::array{PoolKind::kNatural, PoolKind::kRedundant,
                                                    PoolKind::kUncertain, PoolKind::kClustered},
                                         kind);
      for (const auto& one : faults) {
        if (one.kind != kFaultClusters || has_clusters)
          pool.faults.push_back({one.kind, one.labelling, in_pool(one.of_input)});
      }
      for (const auto row : own) {
        if (row < all.originals) continue;
        pool.doubts.push_back(ranking.doubts[row]);
        pool.wrong.push_back(faults.front().of_input[row] >= 0 ? 100 : 0);
        pool.changes.push_back(change_between(
            trial.method.space, trial.data->encoded(all.seeds[row]), all.inputs.encoded(row)));
      }
      pools.push_back(std::move(pool));
    }
    return pools;
  }

  std::vector<std::int64_t> budgets_;
  double share_;
  std::string tested_;
  Variations variations_;
  FaultDefinitions faults_;
  std::vector<PoolKind> kinds_;
};

}  // namespace

std::unique_ptr<Study> make_prioritisation(Options& options) {
  return std::make_unique<Prioritisation>(options);
}

}  // namespace dxrun
