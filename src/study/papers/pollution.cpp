#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/papers/ssim.hpp"
#include "study/replication/claims.hpp"
#include "study/training/retraining.hpp"

namespace dxrun {
namespace {

std::vector<std::uint32_t> rows_labelled(const Dataset& data, std::int64_t label, Rng order) {
  auto rows = order.sample(data.size(), data.size());
  std::erase_if(rows, [&](std::uint32_t row) { return data.label(row) != label; });
  return rows;
}

// Trains a clean and a polluted model, generates inputs that they put into the true and the false
// class, and flags the training images of the false class that look most like those inputs.
class Pollution final : public Study {
 public:
  explicit Pollution(Options& options)
      : recipe_{read_recipe(options)},
        from_{options.integer("true_class", 9, kNonNegative, "the class that is mislabelled")},
        to_{options.integer("false_class", 1, kNonNegative, "the label that it gets")},
        share_{options.number("share", 0.3, {0, 1, true}, "how much of the class is mislabelled")},
        neighbours_{options.integers("neighbours", {10, 100, 1000}, kAtLeastOne,
                                     "images flagged for each input")} {
    if (from_ == to_) options.reject("false_class", "must differ from true_class");
    if (neighbours_.empty()) options.reject("neighbours", "must list at least one number");
  }

  std::optional<std::size_t> voters() const override { return 2; }

  void prepare(Experiment& experiment, Options& options) const override {
    require_images(experiment, options);
    require_labels(experiment, options);

    require_one_model_to_train(experiment, options);
    const auto training = experiment.domain->splits.load("train", options.problems());
    for (const auto& [key, label] : {std::pair{"true_class", from_}, {"false_class", to_}}) {
      if (training && rows_labelled(*training, label, {}).empty())
        options.reject(key, "no training image has that label");
    }
    require_of_arms(experiment, options, "seeds.order", "seeds in random order",
                    [](const Arm& arm) { return !arm.seeds.first; });
    require_of_arms(experiment, options, "seeds.count",
                    "no more seeds than the split has of study.true_class", [&](const Arm& arm) {
                      const auto data =
                          experiment.domain->splits.load(arm.seeds.split, options.problems());
                      return !data || arm.seeds.count <= rows_labelled(*data, from_, {}).size();
                    });
  }

  Workload workload(const Experiment& experiment) const override {
    const auto images =
        2 * recipe_.epochs * experiment.repetitions * experiment.domain->splits.at("train")->size();
    return {2,
            {{static_cast<std::size_t>(experiment.arms.front().models.front()),
              static_cast<double>(images)}}};
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto jobs = jobs_for(context);
    const auto trained = train_models(context.queue, jobs);
    std::vector<Trial> trials;
    for (const auto& arm : experiment.arms) {
      for (int repetition = 0; repetition < experiment.repetitions; ++repetition) {
        auto& trial = trials.emplace_back(experiment.trial(
            arm, repetition,
            {trained[2 * repetition].back(), trained[(2 * repetition) + 1].back()}));
        auto seeds = rows_labelled(*trial.data, from_, trial.rng.stream("seeds"));
        seeds.resize(arm.seeds.count);
        trial.seeds = std::make_shared<const std::vector<std::uint32_t>>(std::move(seeds));
      }
    }
    const auto results = context.engine.run(std::move(trials));
    const auto numbers =
        analyse(context, results, [&](const TrialResult& result, FindingStream& findings) {
          return detect(jobs[(2 * result.trial.repetition) + 1].data,
                        queries(result, budgeted_findings(result, findings)));
        });

    Table table{"pollution", fmt::format("Finding the {:g}% of class {} that is labelled {}",
                                         100 * share_, from_, to_)};
    Claims claims{experiment.published};
    Row label;
    for (const auto& group : by_arm(experiment, results, {})) {
      const auto sample = [&](std::size_t i) {
        return group.sample([&](const auto& r) { return numbers[r.index][i]; });
      };
      for (std::size_t n = 0; n < neighbours_.size(); ++n) {
        label = group.label + Row{{"neighbours", neighbours_[n]}};
        const auto recall = sample(1 + (2 * n));
        const auto precision = sample(2 + (2 * n));
        table.add(label + mean_and_range("inputs", sample(0)) +
                  mean_and_range("precision", precision) +
                  compared_columns(group.arm, "recall", recall));
        const double published = claims.published(group.arm, "recall");
        if (std::isnan(published)) continue;
        // Flagging everything would give any recall.
        auto useful = recall;
        for (std::size_t i = 0; i < useful.size(); ++i)
          useful[i] = precision[i] >= 50 ? recall[i] : 0;
        claims.add(group.arm, {.text = "finds the published share of the polluted images",
                               .subject = describe(label),
                               .effect = "recall, or 0 if most flags are false",
                               .effects = useful,
                               .needs = published,
                               .published = published});
      }
    }
    table.notes = {
        "Each input flags its nearest neighbours by SSIM among the images that carry the false "
        "label.",
        "An arm that does not search uses its seeds as they are. Precision and recall are in "
        "percent."};
    table.hints = {{"x", "neighbours"}, {"y", "recall\nprecision"}};
    finish_table(table, experiment, label, "recall");
    return claims.after({table});
  }

 private:
  // For each repetition, the clean model and then the polluted one.
  std::vector<TrainingJob> jobs_for(const StudyContext& context) const {
    const auto& first = context.experiment.arms.front();
    std::vector<TrainingJob> jobs;
    for (int repetition = 0; repetition < context.experiment.repetitions; ++repetition) {
      auto job = job_from_scratch(context.experiment, *context.experiment.models_of(first).front(),
                                  recipe_, repetition, context.backend());
      jobs.push_back(job);
      auto rows = rows_labelled(*job.data.base, from_, first.rng(repetition).stream("pollution"));
      rows.resize(std::llround(share_ * static_cast<double>(rows.size())));
      for (const auto row : rows) job.data.relabelled.emplace_back(row, to_);
      job.start.name += " polluted";
      jobs.push_back(std::move(job));
    }
    return jobs;
  }

  Dataset queries(const TrialResult& result, std::span<const Finding> findings) const {
    if (!result.trial.method.generator->traits.changes_seeds)
      return generated_inputs(result, findings);
    Dataset inputs{result.trial.data->shape()};
    for (const auto& finding : findings) {
      if (finding.output == std::vector{static_cast<float>(from_), static_cast<float>(to_)})
        inputs.add(finding.input, 0);
    }
    return inputs;
  }

  // The number of inputs, then recall and precision for each number of neighbours.
  Numbers detect(const TrainingSet& training, const Dataset& inputs) const {
    auto rows = rows_labelled(*training.base, to_, {});
    const auto innocent = rows.size();
    for (const auto& [row, label] : training.relabelled) rows.push_back(row);
    std::vector<SsimImage> suspects;
    for (const auto row : rows) suspects.emplace_back(training.base->encoded(row), inputs.shape());

    // The best place that each suspect has in any input's ranking. Ties go by row, not by guilt.
    std::vector<std::size_t> best(rows.size(), kUnlimited);
    std::vector<std::tuple<double, std::uint32_t, std::size_t>> ranking(rows.size());
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      const SsimImage image{inputs.encoded(input), inputs.shape()};
      for (std::size_t i = 0; i < rows.size(); ++i)
        ranking[i] = {-image.similarity(suspects[i]), rows[i], i};
      std::ranges::sort(ranking);
      for (std::size_t place = 0; const auto& [score, row, i] : ranking)
        best[i] = std::min(best[i], place++);
    }
    Numbers numbers{static_cast<double>(inputs.size())};
    for (const std::size_t neighbours : neighbours_) {
      const auto flagged = [&](std::size_t place) { return place < neighbours; };
      const auto caught = std::ranges::count_if(std::span{best}.subspan(innocent), flagged);
      numbers.push_back(100 * ratio(caught, training.relabelled.size()));
      numbers.push_back(100 * ratio(caught, std::ranges::count_if(best, flagged)));
    }
    return numbers;
  }

  Recipe recipe_;
  std::int64_t from_;
  std::int64_t to_;
  double share_;
  std::vector<std::int64_t> neighbours_;
};

}  // namespace

std::unique_ptr<Study> make_pollution(Options& options) {
  return std::make_unique<Pollution>(options);
}

}  // namespace dxrun
