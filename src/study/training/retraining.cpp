#include "study/training/retraining.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "base/sha256.hpp"
#include "config/toml.hpp"
#include "model/entry.hpp"
#include "model/layers.hpp"
#include "study/training/python_trainer.hpp"

namespace dxrun {
namespace {

// Writes the models' weights and a domain file that uses them into a new folder under `parent`.
// The folder's name ends in a hash of the weights, so it never replaces others.
void keep_models(const Experiment& experiment, const Models& models, const fs::path& parent,
                 std::string name) {
  Sha256 hash;
  for (const auto& model : models) hash.add(model->sha256);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  const auto folder = parent / (name + "-" + hash.hex().substr(0, 8));

  auto domain = *parse_toml(experiment.resolved, "").find("domain");
  Value::Array entries;
  for (const auto& model : models) {
    write_keras_weights(folder / (model->name + ".h5"), model->graph);
    auto& entry = entries.emplace_back(table_of(*model));
    entry.put("name", Value{model->name});
    entry.put("weights", Value{model->name + ".h5"});
  }
  domain.put("models", Value{entries});
  // They stay with the data that they were trained on.
  if (experiment.domain->stand_ins.data_file) {
    domain.put_path("stand_in.keep_weights", Value{true});
  } else {
    domain.erase("stand_in");
  }
  write_atomically(folder / "domain.toml", to_toml(domain));
}

struct Stages {
  const RetrainSettings& settings;
  StudyContext& context;
  const Experiment& experiment = context.experiment;
  const std::vector<Arm>& arms = experiment.arms;
  std::shared_ptr<const Dataset> training = experiment.domain->splits.at("train");
  std::vector<RetrainStart> starts;

  // A reduced model is trained from scratch until it is as accurate as the published epoch 0. That
  // is judged on training images, so that the test images decide nothing.
  void make_starts() {
    constexpr std::size_t kJudgedOn = 2000;
    const auto given = experiment.models_of(arms.front());
    const auto judged = std::make_shared<const Dataset>(
        rows_of(*training, Rng{}.sample(training->size(), std::min(kJudgedOn, training->size()))));
    std::vector<TrainingJob> jobs;
    for (const auto& name : settings.starts) {
      for (int repetition = 0; repetition < experiment.repetitions; ++repetition) {
        starts.push_back({name, repetition, given});
        for (const auto& model : name == "reduced" ? given : Models{}) {
          auto& job = jobs.emplace_back(
              job_from_scratch(experiment, *model, settings.recipe, repetition, context.backend()));
          job.stop_at = experiment.published.value(arms.front(), "start", {{"model", model->name}});
          job.held_out = judged;
        }
      }
    }
    const auto trained = train_models(context.queue, jobs);
    for (std::size_t job = 0; auto& start : starts) {
      for (auto& model : start.models) {
        if (start.name != "reduced") continue;
        model = trained[job].back();
        if (accuracy(context.backend(), model->graph, *judged) < jobs[job++].stop_at)
          start.fell_short = true;
      }
    }
  }

  Trial trial_of(const Arm& arm, const RetrainStart& start, const std::string& stage) const {
    auto trial = experiment.trial(arm, start.repetition, start.models);
    trial.varied = Row{{"start", start.name}, {"stage", stage}} + trial.varied;
    return trial;
  }

  void generate() {
    std::vector<Trial> trials;
    for (const auto& start : starts) {
      for (const auto& arm : arms) trials.push_back(trial_of(arm, start, "inputs"));
    }
    const auto results = context.engine.run(std::move(trials));
    auto findings = analyse(context, results, budgeted_findings);
    for (std::size_t i = 0; i < results.size(); ++i) {
      auto& start = starts[i / arms.size()];
      const auto truth = generated_inputs(results[i], findings[i]);
      const bool votes = arms[i % arms.size()].method.generator->traits.labels_by_vote;
      std::erase_if(findings[i], [](const Finding& finding) { return finding.step == 0; });
      Dataset labelled{truth.space()};
      double wrong = 0;
      for (std::size_t row = 0; row < truth.size(); ++row) {
        labelled.add(truth.encoded(row),
                     votes ? majority(findings[i][row].output) : truth.label(row));
        if (labelled.label(row) != truth.label(row)) ++wrong;
      }
      start.votes_wrong.push_back(votes ? 100 * ratio(wrong, truth.size()) : kNoValue);
      start.added.push_back(std::make_shared<const Dataset>(std::move(labelled)));
    }
  }

  void find_fresh() {
    const auto named = std::ranges::find(arms, settings.fresh_arm, &Arm::name);
    const auto& data = *experiment.domain->splits.at(arms.front().seeds.split);
    std::vector<Trial> trials;
    for (auto& start : starts) {
      auto unused =
          arms.front().rng(start.repetition).stream("fresh").sample(data.size(), data.size());
      for (const auto& arm : arms) {
        const auto rows = arm.seeds.rows(data.size(), arm.rng(start.repetition));
        const std::set used(rows.begin(), rows.end());
        std::erase_if(unused, [&](std::uint32_t row) { return used.contains(row); });
      }
      const auto seeds = std::span{unused}.first(std::min(settings.fresh_seeds, unused.size()));
      start.unseen =
          std::make_shared<const Dataset>(rows_of(data, std::span{unused}.subspan(seeds.size())));
      auto& trial = trials.emplace_back(
          trial_of(named == arms.end() ? arms.front() : *named, start, "fresh"));
      trial.seeds = start.fresh_seeds =
          std::make_shared<const std::vector<std::uint32_t>>(seeds.begin(), seeds.end());
      trial.budget = {};
      trial.round_size = seeds.size();  // a test set needs no merges, and this keeps the lanes full
    }
    const auto results = context.engine.run(std::move(trials));
    const auto findings = analyse(context, results, budgeted_findings);
    for (std::size_t i = 0; i < starts.size(); ++i)
      starts[i].fresh = std::make_shared<const Dataset>(generated_inputs(results[i], findings[i]));
  }

  TrainingJob training_job(const RetrainStart& start, std::size_t source, std::size_t index) const {
    const auto& model = *start.models[index];
    TrainingJob job{model,
                    {training, training->size()},
                    settings.recipe,
                    arms.front().rng(start.repetition).stream("retraining").stream(model.name),
                    &context.backend()};
    if (source < arms.size()) job.data.added = start.added[source];
    job.snapshots.resize(settings.recipe.epochs - 1);
    std::iota(job.snapshots.begin(), job.snapshots.end(), 1);
    return job;
  }

  void train_on() {
    std::vector<TrainingJob> jobs;
    for (const auto& start : starts) {
      for (std::size_t source = 0; source <= arms.size(); ++source) {
        for (std::size_t model = 0; model < start.models.size(); ++model)
          jobs.push_back(training_job(start, source, model));
      }
    }
    auto trained = train_models(context.queue, jobs);
    for (auto next = trained.begin(); auto& start : starts) {
      for (std::size_t source = 0; source <= arms.size(); ++source) {
        Models last;
        start.epochs.emplace_back();
        for (const auto& model : start.models) {
          next->insert(next->begin(), model);
          last.push_back(start.epochs.back().emplace_back(std::move(*next++)).back());
        }
        if (settings.keep.empty()) continue;
        context.queue.on_root([&] {
          keep_models(
              experiment, last, settings.keep,
              fmt::format("{}-{}-{}", start.name, source_name(arms, source), start.repetition));
        });
      }
    }
  }

  Numbers train_and_score_in_python(const TrainingJob& job, const RetrainStart& start) const {
    const auto tests = TrainingSet{start.unseen, start.unseen->size(), {}, start.fresh}.build();
    Numbers scores;
    for (const std::span classes : train_in_python(*settings.trainer, job, tests)) {
      scores.push_back(accuracy(classes.first(start.unseen->size()), *start.unseen));
      scores.push_back(accuracy(classes.last(start.fresh->size()), *start.fresh));
    }
    return scores;
  }

  void score() {
    const auto models = starts.front().models.size();
    const auto sources = arms.size() + 1;
    auto jobs = equal_jobs(starts.size() * sources * models);
    for (auto& job : jobs)
      job.cost = static_cast<double>(starts[0].models[job.index % models]->graph.multiply_adds());
    const auto results = context.queue.map<Numbers>(
        settings.trainer ? "retraining" : "scoring", jobs, [&](const Job& of, JobInput& /*input*/) {
          const auto job = of.index;
          const auto& start = starts[job / models / sources];
          if (settings.trainer)
            return train_and_score_in_python(
                training_job(start, job / models % sources, job % models), start);
          Numbers scores;
          for (const auto& model : start.epochs[job / models % sources][job % models]) {
            for (const auto& data : {start.unseen, start.fresh})
              scores.push_back(accuracy(context.backend(), model->graph, *data));
          }
          return scores;
        });
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      auto& scores = starts[job / models / sources].scores;
      scores.resize(sources);
      scores[job / models % sources].push_back(results[job]);
    }
  }
};

}  // namespace

TrainingJob job_from_scratch(const Experiment& experiment, const Model& model, const Recipe& recipe,
                             int repetition, const Backend& backend) {
  const auto& data = experiment.domain->splits.at("train");
  const auto rng = experiment.arms.front().rng(repetition).stream("training").stream(model.name);
  TrainingJob job{model, {data, data->size()}, recipe, rng.stream("order"), &backend};
  initialise_weights(job.start.graph, rng.stream("weights"));
  return job;
}

std::vector<RetrainStart> retrain(const RetrainSettings& settings, StudyContext& context) {
  Stages stages{settings, context};
  stages.make_starts();
  stages.generate();
  stages.find_fresh();
  if (!settings.trainer) stages.train_on();
  stages.score();
  return std::move(stages.starts);
}

}  // namespace dxrun
