#include <algorithm>

#include <fmt/format.h>

#include "config/toml.hpp"
#include "model/entry.hpp"
#include "model/layers.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/replication/claims.hpp"
#include "study/training/retraining.hpp"

namespace dxrun {
namespace {

Model with_more_filters(Model model, const InputSpace& space, std::int64_t more) {
  auto table = table_of(model);
  for (auto& layer : std::get<Value::Array>(table.find("layers")->data)) {
    if (auto* filters = layer.find("filters")) std::get<std::int64_t>(filters->data) += more;
  }
  Problems problems;
  Options options{table, "", problems};
  model.graph = read_layers(options, space);
  problems.throw_if_any();
  model.layers = to_inline_toml(*table.find("layers"));
  return model;
}

// Seeds that already differ are left out, and one that times out counts with all its steps.
double mean_steps(const TrialResult& result) {
  return ratio(result.tally.steps - result.tally.seeds,
               result.tally.seeds - result.tally.already_differ);
}

// A control against variants that start from the same random numbers.
class Similarity final : public Study {
 public:
  explicit Similarity(Options& options) : recipe_{read_recipe(options)} {
    const auto read = [&](const std::string& change, const std::vector<std::int64_t>& usual,
                          Range range, std::string_view help) {
      auto amounts = options.integers(change, usual, range, help);
      if (std::ranges::adjacent_find(amounts, std::greater_equal{}) != amounts.end())
        options.reject(change, "must ascend");
      for (const auto amount : amounts) variants_.push_back({change, amount});
    };
    read("fewer_samples", {0, 1, 100, 1000, 10000}, kNonNegative, "training images left out");
    read("more_filters", {1, 2, 3, 4}, {1, 1024}, "filters added to each convolution");
    read("more_epochs", {5, 10, 20, 40}, {1, 1e4}, "epochs added");
    if (variants_.empty()) options.reject("more_epochs", "the study needs at least one variant");
  }

  std::optional<std::size_t> voters() const override { return 2; }

  void prepare(Experiment& experiment, Options& options) const override {
    require_one_model_to_train(experiment, options);
    const auto& nodes = experiment.models_of(experiment.arms.front()).front()->graph.nodes();
    if (!contains(nodes, Op::kConv, &Node::op) &&
        contains(variants_, "more_filters", &Variant::change))
      options.reject("more_filters", "the model has no convolution; write more_filters = []");
    const auto data = experiment.domain->splits.load("train", options.problems());
    for (const auto& [change, amount] : variants_) {
      if (!data || change != "fewer_samples" || std::cmp_less(amount, data->size())) continue;
      if (experiment.domain->stand_ins.data_file) {
        experiment.notes.push_back(
            fmt::format("The stand-ins have too few images to leave out {}; one is kept.", amount));
      } else {
        options.reject("fewer_samples", "the training split has only {} images", data->size());
      }
    }
  }

  Workload workload(const Experiment& experiment) const override {
    const auto jobs = jobs_for(experiment, 0, lanes_backend());
    double images = 0;
    for (const auto& job : jobs)
      images += ratio(job.cost(), jobs.front().start.graph.multiply_adds());
    // The estimate searches one model, which never disagrees: the cost if all seeds time out.
    return {2 * static_cast<double>(variants_.size()),
            {{static_cast<std::size_t>(experiment.arms.front().models.front()),
              images * experiment.repetitions}}};
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto pairs = train_pairs(context);
    std::vector<Trial> trials;
    for (const auto& arm : experiment.arms) {
      for (std::size_t v = 0; v < variants_.size(); ++v) {
        for (int repetition = 0; repetition < experiment.repetitions; ++repetition) {
          auto& trial =
              trials.emplace_back(experiment.trial(arm, repetition, pairs[repetition][v]));
          trial.varied = variants_[v].keys() + trial.varied;
        }
      }
    }
    const auto results = context.engine.run(std::move(trials));

    Table table{"similarity", "Steps to a difference between a control and its variant"};
    Claims claims{experiment.published};
    const auto arms = by_arm(experiment, results, {"generator.mode"});
    for (const auto& all : arms) {
      const auto of = [&](std::size_t v) {
        return ArmResults{
            all.arm, {}, all.trials.subspan(v * experiment.repetitions, experiment.repetitions)};
      };
      for (std::size_t v = 0, least = 0; v < variants_.size(); ++v) {
        const auto steps = of(v).sample(mean_steps);
        const auto timeouts = of(v).sample([&](const auto& r) {
          return 100 - (100 * ratio(r.yield.seeds_found, r.tally.open_seeds()));
        });
        table.add(all.label + variants_[v].keys() +
                  Row{{"already_differ", mean(of(v).sample(&Tally::already_differ))}} +
                  mean_and_range("timeouts", timeouts) + compared_columns(all.arm, "steps", steps));
        if (variants_[least].change != variants_[v].change || variants_[least].amount == 0)
          least = v;
        const bool most =
            v + 1 == variants_.size() || variants_[v + 1].change != variants_[v].change;
        if (!most || least == v) continue;
        claims.add_gain({fmt::format("{} {} gives differences sooner than {}", variants_[v].change,
                                     variants_[v].amount, variants_[least].amount),
                         describe(all.label), "steps saved"},
                        "steps", {all.arm, of(least).sample(mean_steps), variants_[least].keys()},
                        {all.arm, steps, variants_[v].keys()});
      }
    }
    table.notes = {
        "steps is the mean over agreeing seeds; the percentage that time out count with all their "
        "steps."};
    table.hints = {{"x", "amount"}, {"y", "steps"}, {"panels", "change"}};
    finish_table(table, experiment, arms.front().label + variants_.front().keys(), "steps");
    return claims.after({table});
  }

 private:
  struct Variant {
    std::string change;
    std::int64_t amount;

    Row keys() const { return {{"change", change}, {"amount", amount}}; }
    bool has_own_job() const { return change != "more_epochs" && amount > 0; }
  };

  // The first job is the control, whose snapshots also are the variants with more epochs.
  std::vector<TrainingJob> jobs_for(const Experiment& experiment, int repetition,
                                    const Backend& backend) const {
    const auto base = *experiment.models_of(experiment.arms.front()).front();
    std::vector jobs{job_from_scratch(experiment, base, recipe_, repetition, backend)};
    for (const auto& variant : variants_) {
      if (variant.change == "more_epochs") {
        jobs.front().snapshots.push_back(
            std::exchange(jobs.front().recipe.epochs, recipe_.epochs + variant.amount));
      }
      if (!variant.has_own_job()) continue;
      const bool wider = variant.change == "more_filters";
      auto& job = jobs.emplace_back(job_from_scratch(
          experiment,
          wider ? with_more_filters(base, experiment.domain->space, variant.amount) : base, recipe_,
          repetition, backend));
      if (!wider) job.data.count -= std::min<std::size_t>(variant.amount, job.data.count - 1);
    }
    return jobs;
  }

  // [repetition][variant]: the control and the variant.
  std::vector<std::vector<Models>> train_pairs(StudyContext& context) const {
    std::vector<TrainingJob> jobs;
    for (int repetition = 0; repetition < context.experiment.repetitions; ++repetition) {
      std::ranges::move(jobs_for(context.experiment, repetition, context.backend()),
                        std::back_inserter(jobs));
    }
    const auto trained = train_models(context.queue, jobs);
    std::vector<std::vector<Models>> pairs(context.experiment.repetitions);
    for (auto next = trained.begin(); auto& repetition : pairs) {
      const auto& control = *next++;
      for (std::size_t longer = 0; const auto& variant : variants_) {
        auto other = variant.has_own_job() ? *(next++)->back()
                                           : *control[variant.amount == 0 ? 0 : ++longer];
        other.name += fmt::format(" {} {}", variant.change, variant.amount);
        repetition.push_back({control.front(), std::make_shared<const Model>(std::move(other))});
      }
    }
    return pairs;
  }

  Recipe recipe_;
  std::vector<Variant> variants_;
};

}  // namespace

std::unique_ptr<Study> make_similarity(Options& options) {
  return std::make_unique<Similarity>(options);
}

}  // namespace dxrun
