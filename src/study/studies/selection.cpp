// Weiss and Tonella 2022: label the first inputs of an order, train anew with them, and score the
// model on other inputs of the same kind.
#include <fmt/format.h>

#include "base/text.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/criteria/leads.hpp"
#include "study/criteria/ordered_pools.hpp"
#include "study/criteria/orders.hpp"
#include "study/replication/claims.hpp"
#include "study/training/retraining.hpp"

namespace dxrun {
namespace {

constexpr const char* kNothing = "nothing";

// What one order takes from one pool, in one repetition.
struct Selected {
  std::size_t pool = 0;
  std::string order;
  PoolRows rows;
  std::size_t errors = 0;
};

class Selection final : public Study {
 public:
  explicit Selection(Options& options)
      : budget_(options.integer("budget", 1000, kAtLeastOne, "inputs that are labelled and added")),
        orders_{
            options.texts("orders", {"deepgini"}, "as prioritisation names them, beside random")},
        tested_{options.text("tested", orders_.empty() ? "random" : orders_.front(),
                             "the order that is set against each other")},
        training_{options.integer_or("all", "training_count", {}, kAtLeastOne,
                                     "the first so many of the training split")},
        recipe_{read_recipe(options, {.batch_size = 128, .epochs = 15})},
        variations_{options, /*with_copies=*/false} {
    const std::vector<std::string> kinds{name_of(PoolKind::kNatural), name_of(PoolKind::kShifted)};
    for (const auto kind : read_choices(options, "pools", kinds, kinds, "that are chosen from"))
      kinds_.push_back(static_cast<PoolKind>(kind));
    if (!contains(orders_, "random")) orders_.emplace_back("random");
  }

  Value defaults(const Domain& domain) const override {
    auto usual = seeds_and_usual_measures(domain);
    usual.put("measure", Value{Value::Array{}});
    usual.put("seeds", toml_table({{"count", "all"}}));
    return usual;
  }
  bool reads_inputs() const override { return false; }

  void prepare(Experiment& experiment, Options& options) const override {
    const auto& arm = experiment.arms.front();
    require_labels(experiment, options);
    require_one_model_to_train(experiment, options);
    require_true_controls(experiment, options);
    variations_.prepare(experiment.domain->space, options);
    if (experiment.arms.size() > 1) options.reject("name", "runs one arm");
    require_of_arms(experiment, options, "generator.name", "\"none\", since it orders the seeds",
                    [](const Arm& one) { return !one.method.generator->traits.changes_seeds; });
    require_of_arms(experiment, options, "seeds",
                    "more than twice study.budget, from another split than train",
                    [&](const Arm& one) {
                      return one.seeds.count / 2 > budget_ && one.seeds.split != "train";
                    });
    if (contains(kinds_, PoolKind::kShifted) && !variations_.can_shift(experiment.domain->space))
      options.reject("pools", "has no corruption to make the shifted one with");
    const auto names = order_names(arm.measures);
    for (const auto& order : orders_) {
      if (!contains(names, order))
        options.reject("orders", "has no \"{}\"; {}", order, suggest(order, names));
      if (std::ranges::count(orders_, order) > 1)
        options.reject("orders", "lists \"{}\" twice", order);
    }
    Leads::require_among(tested_, orders_, options);
    const auto data = experiment.domain->splits.load("train", options.problems());
    if (data && std::cmp_greater(training_.value_or(0), data->size()))
      options.reject("training_count", "the train split has only {}", data->size());
  }

  Workload workload(const Experiment& experiment) const override {
    const auto models = experiment.repetitions * (1 + (kinds_.size() * orders_.size()));
    return {.training = {{static_cast<std::size_t>(experiment.arms.front().models.front()),
                          static_cast<double>(models * recipe_.epochs *
                                              (training_count(experiment) + budget_))}}};
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto& arm = experiment.arms.front();
    std::vector<TrainingJob> plain;
    for (int repetition = 0; repetition < experiment.repetitions; ++repetition) {
      plain.push_back(job_from_scratch(experiment, *experiment.models_of(arm).front(), recipe_,
                                       repetition, context.backend()));
      plain.back().data.count = training_count(experiment);
    }
    const auto originals = train_models(context.queue, plain);
    std::vector<Trial> trials;
    for (const auto& model : originals)
      trials.push_back(experiment.trial(arm, static_cast<int>(trials.size()), model));
    context.engine.run(trials);
    const auto selected = context.queue.map<std::vector<Selected>>(
        "ordering", equal_jobs(trials.size()), [&](const Job& job, JobInput& input) {
          return select(context.engine, arm, trials[job.index], input);
        });

    // Each model starts from the same weights as the one that chose its inputs.
    std::vector<TrainingJob> jobs;
    for (std::size_t repetition = 0; repetition < trials.size(); ++repetition) {
      const auto offered = half_of(arm, trials[repetition], 0).all.inputs;
      for (const auto& one : selected[repetition])
        jobs.emplace_back(plain[repetition]).data.added =
            std::make_shared<const Dataset>(rows_of(offered, one.rows));
    }
    const auto trained = train_models(context.queue, jobs);
    const auto accuracies = context.queue.map<Sample>(
        "scoring", equal_jobs(trials.size()), [&](const Job& job, JobInput& input) {
          const auto [all, rows] = half_of(arm, trials[job.index], 1);
          const auto held_out =
              to_vector(rows, [&](const auto& own) { return rows_of(all.inputs, own); });
          const auto& own = selected[job.index];
          Sample values;  // for each selection, and then for the original on each pool
          for (std::size_t i = 0; i < own.size() + kinds_.size(); ++i) {
            const auto& model =
                i < own.size() ? trained[(job.index * own.size()) + i] : originals[job.index];
            values.push_back(accuracy(context.backend(), model.back()->graph,
                                      held_out[i < own.size() ? own[i].pool : i - own.size()]));
            input.serve();
          }
          return values;
        });
    return tables(experiment, selected, accuracies);
  }

 private:
  std::size_t training_count(const Experiment& experiment) const {
    return training_.value_or(experiment.domain->splits.at("train")->size());
  }

  // The first half is chosen from, and the second is scored on.
  OrderedPools half_of(const Arm& arm, const Trial& trial, std::size_t half) const {
    const auto count = trial.seeds->size();
    const auto places = trial.rng.stream("halves").sample(count, count);
    const auto rows = to_vector(std::span{places}.subspan(half * (count / 2), count / 2),
                                [&](auto place) { return (*trial.seeds)[place]; });
    return ordered_pools(variations_.added_to(pool_of(trial.data, rows), false,
                                              contains(kinds_, PoolKind::kShifted), arm.rng_seed),
                         kinds_, trial.rng.stream("pools"));
  }

  // By pool, and then by order.
  std::vector<Selected> select(Engine& engine, const Arm& arm, const Trial& trial,
                               JobInput& job) const {
    const auto [all, rows] = half_of(arm, trial, 0);
    const auto ranking =
        rank({engine, trial.models.front(), all.inputs, job}, arm.measures, rows, trial.rng);
    std::vector<Selected> selected;
    for (std::size_t pool = 0; pool < kinds_.size(); ++pool) {
      for (const auto& name : orders_) {
        const auto order =
            order_by(std::ranges::find(ranking.by_pool[pool], name, &Priorities::order)->scores);
        auto& one = selected.emplace_back(Selected{pool, name});
        for (const auto place : std::span{order}.first(budget_)) {
          const auto row = one.rows.emplace_back(rows[pool][place]);
          one.errors += ranking.answers[row] != all.inputs.label(row) ? 1 : 0;
        }
      }
    }
    return selected;
  }

  // Both lists are by repetition.
  std::vector<Table> tables(const Experiment& experiment,
                            std::span<const std::vector<Selected>> selected,
                            std::span<const Sample> accuracies) const {
    Table table{
        "selection",
        fmt::format("Accuracy in percent after training anew with {} selected inputs, in {}",
                    budget_, repetitions_of(experiment)),
        {"It is taken on the half of the pool that nothing was selected from. errors: the "
         "selected inputs that the first model had wrong. Intervals are Student's at 95%, "
         "paired by repetition."}};
    Claims claims{experiment.published};
    Leads leads{tested_, confidence_interval};
    std::vector<std::string> sentences;
    const auto column = [&](std::size_t i) {
      return sample_over(accuracies, [&](const Sample& own) { return own[i]; });
    };
    for (std::size_t pool = 0; pool < kinds_.size(); ++pool) {
      const auto first = pool * orders_.size();
      const auto name = name_of(kinds_[pool]);
      const auto random = column(first + (std::ranges::find(orders_, "random") - orders_.begin()));
      std::vector<Contender> all;
      for (const auto& order : orders_) all.push_back({order, column(first + all.size())});
      leads.add({{"pool", name}, {"against", "accuracy"}}, all);
      all.push_back({kNothing, column((kinds_.size() * orders_.size()) + pool)});
      std::vector<std::string> better;
      for (std::size_t i = first; const auto& [order, values] : all) {
        const auto gain = differences(values, random);
        const auto errors = sample_over(
            selected, [&](const auto& own) { return order == kNothing ? 0 : own[i].errors; });
        table.add(Row{{"pool", name},
                      {"order", order},
                      {"errors", mean(errors)},
                      {"accuracy", mean(values)}} +
                  with_interval("over_random", mean(gain), confidence_interval(gain)));
        if (confidence_interval(gain, std::max<std::size_t>(orders_.size() - 1, 1)).low > 0)
          better.push_back(fmt::format("{} ({:+.2f})", order, mean(gain)));
        if (order == "deepgini") {
          claims.add(
              experiment.arms.front(),
              {"Weiss and Tonella: DeepGini's selection trains a better model than a random one",
               name + " pool", "points of accuracy gained", gain});
        }
        ++i;
      }
      sentences.push_back(fmt::format(
          "In the {} pool, a random selection takes the accuracy from {:.2f}% to {:.2f}%. {}", name,
          mean(all.back().values), mean(random),
          better.empty() ? "No order is shown to do better."
                         : "Better, after Bonferroni's correction: " + listed(better) + "."));
    }
    table.hints = {{"keys", "pool\norder"}, {"panels", "pool"}, {"best", "accuracy"}};
    std::vector made{table};
    leads.report(made, sentences);
    made = claims.after(std::move(made));
    made.push_back(answer_table(sentences));
    return made;
  }

  std::size_t budget_;
  std::vector<std::string> orders_;
  std::string tested_;
  std::optional<std::int64_t> training_;
  Recipe recipe_;
  Variations variations_;
  std::vector<PoolKind> kinds_;
};

}  // namespace

std::unique_ptr<Study> make_selection(Options& options) {
  return std::make_unique<Selection>(options);
}

}  // namespace dxrun
