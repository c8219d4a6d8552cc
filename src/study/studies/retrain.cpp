#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "engine/bytes.hpp"
#include "study/claims.hpp"
#include "study/keep.hpp"
#include "study/suites.hpp"
#include "study/tables.hpp"

namespace dxrun {
namespace {

using Data = std::shared_ptr<const Dataset>;

struct Settings {
  Recipe recipe;
  std::vector<std::string> starts;
  std::size_t fresh_seeds = 0;
  std::string fresh_arm;
  fs::path keep;
};

// One set of starting models in one repetition, and what comes of it.
struct Start {
  std::string name;
  int repetition = 0;
  Models models;
  std::vector<Data> added;          // by arm
  std::vector<double> votes_wrong;  // by arm, in percent
  Data unseen;                      // the images of the seeds' split that were never seeds
  Data fresh;                       // findings from other seeds, with their seeds' labels
  std::vector<std::vector<Models>>
      epochs;  // [source][model][epoch]; the last source is the control
};

bool is_deepxplore(const Arm& arm) { return arm.setting("generator.name") == "deepxplore"; }

class Retraining {
 public:
  Retraining(const Settings& settings, Lab& lab)
      : settings_{settings},
        lab_{lab},
        experiment_{lab.experiment},
        arms_{experiment_.arms},
        training_{experiment_.domain->split("train")} {}

  std::vector<Table> run() {
    make_starts();
    generate();
    find_fresh();
    retrain();
    score();
    std::vector tables{accuracy_table(), inputs_table()};
    claims().append_to(tables);
    return tables;
  }

 private:
  // A reduced model is trained from scratch until it is as accurate as the published epoch 0. That
  // is judged on training images, so that the test images decide nothing.
  void make_starts() {
    constexpr std::size_t kJudgedOn = 2000;
    const auto given = experiment_.models_of(arms_.front());
    const auto judged = std::make_shared<const Dataset>(rows_of(
        *training_, Rng{}.sample(training_->size(), std::min(kJudgedOn, training_->size()))));
    std::vector<TrainingJob> jobs;
    for (const auto& name : settings_.starts) {
      for (int repetition = 0; repetition < experiment_.repetitions; ++repetition) {
        starts_.push_back({name, repetition, given});
        for (const auto& model : name == "reduced" ? given : Models{}) {
          auto& job = jobs.emplace_back(
              job_from_scratch(experiment_, *model, settings_.recipe, repetition, lab_.backend()));
          job.stop_at =
              experiment_.published.value(arms_.front(), "start", {{"model", model->name}});
          job.held_out = judged;
        }
      }
    }
    const auto trained = train_models(lab_.world, jobs, lab_.listener);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      if (accuracy(lab_.backend(), trained[i].back()->graph, *judged) < jobs[i].stop_at)
        fell_short_ = true;
    }
    for (auto next = trained.begin(); auto& start : starts_) {
      for (auto& model : start.models) {
        if (start.name == "reduced") model = (next++)->back();
      }
    }
  }

  // The findings of each trial, on every rank.
  std::vector<std::vector<Finding>> findings_of(std::span<const TrialResult> results) const {
    std::vector<Job> jobs;
    for (const auto& result : results) jobs.push_back({1, {result.index}});
    std::vector<std::vector<Finding>> all;
    for (const auto& bytes :
         lab_.engine.map("collecting", jobs, [](std::size_t, std::span<const Finding> findings) {
           return pack(std::vector(findings.begin(), findings.end()));
         })) {
      all.push_back(unpack<Finding>(bytes));
    }
    return all;
  }

  Trial trial_of(const Arm& arm, const Start& start, const std::string& stage) const {
    auto trial = experiment_.trial(arm, start.repetition, start.models);
    trial.varied = Row{{"start", start.name}, {"stage", stage}} + trial.varied;
    return trial;
  }

  void generate() {
    std::vector<Trial> trials;
    for (const auto& start : starts_) {
      for (const auto& arm : arms_) trials.push_back(trial_of(arm, start, "inputs"));
    }
    const auto results = lab_.engine.run(std::move(trials));
    auto findings = findings_of(results);
    for (std::size_t i = 0; i < results.size(); ++i) {
      auto& start = starts_[i / arms_.size()];
      const auto truth = generated_inputs(results[i], findings[i]);
      const bool votes = is_deepxplore(arms_[i % arms_.size()]);
      std::erase_if(findings[i], [](const Finding& finding) { return finding.step == 0; });
      Dataset labelled{truth.shape()};
      double wrong = 0;
      for (std::size_t row = 0; row < truth.size(); ++row) {
        labelled.add(truth.pixels(row),
                     votes ? majority(findings[i][row].output) : truth.label(row));
        if (labelled.label(row) != truth.label(row)) ++wrong;
      }
      start.votes_wrong.push_back(votes ? 100 * ratio(wrong, truth.size()) : kNoValue);
      start.added.push_back(std::make_shared<const Dataset>(std::move(labelled)));
    }
  }

  void find_fresh() {
    const auto named = std::ranges::find(arms_, settings_.fresh_arm, &Arm::name);
    const auto& data = *experiment_.domain->split(arms_.front().seeds.split);
    std::vector<Trial> trials;
    for (auto& start : starts_) {
      auto unused =
          arms_.front().rng(start.repetition).stream("fresh").sample(data.size(), data.size());
      for (const auto& arm : arms_) {
        const auto rows = arm.seeds.rows(data.size(), arm.rng(start.repetition));
        const std::set used(rows.begin(), rows.end());
        std::erase_if(unused, [&](std::uint32_t row) { return used.contains(row); });
      }
      const auto seeds = std::span{unused}.first(std::min(settings_.fresh_seeds, unused.size()));
      start.unseen =
          std::make_shared<const Dataset>(rows_of(data, std::span{unused}.subspan(seeds.size())));
      auto& trial = trials.emplace_back(
          trial_of(named == arms_.end() ? arms_.front() : *named, start, "fresh"));
      trial.seeds = std::make_shared<const std::vector<std::uint32_t>>(seeds.begin(), seeds.end());
      trial.budget = {};
      trial.round_size = seeds.size();  // a test set needs no merges, and this keeps the lanes full
    }
    const auto results = lab_.engine.run(std::move(trials));
    const auto findings = findings_of(results);
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      starts_[i].fresh = std::make_shared<const Dataset>(generated_inputs(results[i], findings[i]));
    }
  }

  void retrain() {
    std::vector<TrainingJob> jobs;
    for (const auto& start : starts_) {
      for (std::size_t source = 0; source <= arms_.size(); ++source) {
        for (const auto& model : start.models) {
          auto& job = jobs.emplace_back(TrainingJob{
              *model,
              {training_, training_->size()},
              settings_.recipe,
              arms_.front().rng(start.repetition).stream("retraining").stream(model->name),
              lab_.backend()});
          if (source < arms_.size()) job.data.added = start.added[source];
          job.snapshots.resize(settings_.recipe.epochs - 1);
          std::iota(job.snapshots.begin(), job.snapshots.end(), 1);
        }
      }
    }
    auto trained = train_models(lab_.world, jobs, lab_.listener);
    for (auto next = trained.begin(); auto& start : starts_) {
      for (std::size_t source = 0; source <= arms_.size(); ++source) {
        Models last;
        start.epochs.emplace_back();
        for (const auto& model : start.models) {
          next->insert(next->begin(), model);
          last.push_back(start.epochs.back().emplace_back(std::move(*next++)).back());
        }
        if (settings_.keep.empty() || !lab_.world.is_root()) continue;
        keep_models(experiment_, last, settings_.keep,
                    fmt::format("{}-{}-{}", start.name, source_name(source), start.repetition));
      }
    }
  }

  void score() {
    const auto models = starts_.front().models.size();
    const auto sources = arms_.size() + 1;
    std::vector<Job> jobs(starts_.size() * sources * models);
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      jobs[job].cost =
          static_cast<double>(starts_.front().models[job % models]->graph.multiply_adds());
    }
    for (const auto& bytes : lab_.engine.map("scoring", jobs, [&](std::size_t job, auto) {
           const auto& start = starts_[job / models / sources];
           Numbers scores;
           for (const auto& model : start.epochs[job / models % sources][job % models]) {
             for (const auto& data : {start.unseen, start.fresh})
               scores.push_back(accuracy(lab_.backend(), model->graph, *data));
           }
           return to_bytes(scores);
         })) {
      scores_.push_back(from_bytes<double>(bytes));
    }
  }

  // Over the repetitions of one kind of start.
  template <class Of>
  Sample sample(const std::string& kind, Of of) const {
    Sample values;
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      if (starts_[i].name == kind) values.push_back(static_cast<double>(of(i)));
    }
    return values;
  }

  Sample accuracies(const std::string& kind, std::size_t source, std::size_t model,
                    std::size_t epoch, bool fresh) const {
    return sample(kind, [&](std::size_t start) {
      const auto job =
          (((start * (arms_.size() + 1)) + source) * starts_[start].models.size()) + model;
      return scores_[job][(2 * epoch) + (fresh ? 1 : 0)];
    });
  }

  std::string source_name(std::size_t source) const {
    return source < arms_.size() ? arms_[source].name : "nothing";
  }

  Table accuracy_table() const {
    Table table{"retraining", "Accuracy in percent by epoch of further training"};
    Row label;
    for (const auto& kind : settings_.starts) {
      for (std::size_t model = 0; model < starts_.front().models.size(); ++model) {
        for (std::size_t source = 0; source <= arms_.size(); ++source) {
          for (std::size_t epoch = 0; epoch <= settings_.recipe.epochs; ++epoch) {
            label = {{"start", kind},
                     {"model", starts_.front().models[model]->name},
                     {"added", source_name(source)},
                     {"epoch", epoch}};
            const auto unseen = accuracies(kind, source, model, epoch, false);
            table.add(label +
                      mean_and_range("fresh", accuracies(kind, source, model, epoch, true)) +
                      mean_and_range("accuracy", unseen) +
                      (source < arms_.size()
                           ? experiment_.published.compare(arms_[source], "accuracy", label, unseen,
                                                           comparable(kind) && epoch > 0)
                           : Row{}));
          }
        }
      }
    }
    table.notes = {
        "accuracy is on images that were never seeds; fresh is on findings from other seeds, "
        "against their seeds' labels.",
        "The given models are too accurate to gain what was published, so only the reduced ones "
        "are comparable."};
    table.notes.emplace_back(
        "Epoch 0 is not comparable either: reduced models were trained to reach it.");
    if (fell_short_)
      table.notes.emplace_back(
          "Some fell short of it within study.epochs, so nothing is comparable.");
    table.hints = {{"x", "epoch"}, {"y", "accuracy\nfresh"}, {"panels", "start\nmodel"}};
    finish_table(table, experiment_, label, "accuracy");
    return table;
  }

  Table inputs_table() const {
    Table table{"added_inputs", "Inputs added to the training set"};
    Row label;
    for (const auto& kind : settings_.starts) {
      for (std::size_t arm = 0; arm < arms_.size(); ++arm) {
        label = {{"start", kind}, {"added", arms_[arm].name}};
        table.add(label +
                  mean_and_range(
                      "inputs",
                      sample(kind, [&](std::size_t i) { return starts_[i].added[arm]->size(); })) +
                  mean_and_range(
                      "votes_wrong",
                      sample(kind, [&](std::size_t i) { return starts_[i].votes_wrong[arm]; })) +
                  Row{{"fresh_findings",
                       mean(sample(kind, [&](std::size_t i) { return starts_[i].fresh->size(); }))},
                      {"scored_on", mean(sample(kind, [&](std::size_t i) {
                         return starts_[i].unseen->size();
                       }))}});
      }
    }
    table.notes = {
        "DeepXplore's inputs are labelled by the models' vote, the earliest model breaking ties; "
        "others by their seeds.",
        "votes_wrong: percent of votes that differ from the seed's true label."};
    if (!settings_.keep.empty())
      table.notes.emplace_back(
          "The retrained models are in study.keep, each set with a domain.toml.");
    finish_table(table, experiment_, label, "");
    return table;
  }

  bool comparable(const std::string& kind) const { return kind == "reduced" && !fell_short_; }

  // The published accuracy after the last epoch, mean of the models.
  double published_end(std::size_t source) const {
    Sample values;
    for (const auto& model : source < arms_.size() ? starts_.front().models : Models{}) {
      values.push_back(experiment_.published.number(
          arms_[source], "accuracy", {{"model", model->name}, {"epoch", settings_.recipe.epochs}}));
    }
    return mean(values);
  }

  Claims claims() const {
    Claims claims{experiment_.published};
    for (const auto& kind : settings_.starts) {
      const auto gain = [&](std::size_t ours, std::size_t baseline, bool fresh) {
        std::vector<Sample> by_model;
        for (std::size_t model = 0; model < starts_.front().models.size(); ++model) {
          const auto last = settings_.recipe.epochs;
          by_model.push_back(differences(accuracies(kind, ours, model, last, fresh),
                                         accuracies(kind, baseline, model, last, fresh)));
        }
        return mean_by_repetition(by_model);
      };
      for (std::size_t ours = 0; ours < arms_.size(); ++ours) {
        if (!is_deepxplore(arms_[ours])) continue;
        const auto subject = fmt::format("{}, {} models", arms_[ours].name, kind);
        for (std::size_t baseline = 0; baseline <= arms_.size(); ++baseline) {
          if (baseline < arms_.size() && is_deepxplore(arms_[baseline])) continue;
          claims.add(arms_[ours],
                     {.text = "retraining gains 1-3% over adding " + source_name(baseline),
                      .subject = subject,
                      .effect = "points of accuracy gained",
                      .effects = gain(ours, baseline, false),
                      .needs = 1,
                      .published = published_end(ours) - published_end(baseline),
                      .comparable = comparable(kind)});
        }
        claims.add(arms_[ours], {.text = "retraining helps on fresh findings",
                                 .subject = subject,
                                 .effect = "points gained over adding nothing",
                                 .effects = gain(ours, arms_.size(), true)});
      }
    }
    return claims;
  }

  const Settings& settings_;
  Lab& lab_;
  const Experiment& experiment_;
  const std::vector<Arm>& arms_;
  Data training_;
  std::vector<Start> starts_;
  bool fell_short_ = false;      // a reduced model did not reach its published accuracy
  std::vector<Numbers> scores_;  // by start, source and model: for each epoch, unseen and fresh
};

class Retrain final : public Study {
 public:
  explicit Retrain(Options& options) {
    settings_.recipe = read_recipe(options, {.epochs = 5});
    settings_.starts = options.texts(
        "starts", {"given"}, R"("given" models, and ones "reduced" to the published accuracy)");
    const std::set kinds(settings_.starts.begin(), settings_.starts.end());
    if (kinds.empty() || kinds.count("given") + kinds.count("reduced") != settings_.starts.size()) {
      options.reject("starts", R"(must list "given", "reduced" or both)");
    }
    settings_.fresh_seeds =
        options.integer("fresh_seeds", 500, kAtLeastOne, "seeds of the findings to score on");
    settings_.fresh_arm =
        options.text("fresh_arm", "", "the arm that searches them; empty for the first");
    if (const auto keep = options.text("keep", "", "a folder for the retrained models");
        !keep.empty()) {
      settings_.keep = fs::absolute(options.where("keep").folder() / keep);
      options.resolve("keep", settings_.keep.string());
    }
  }

  void prepare(Experiment& experiment, Options& options) const override {
    experiment.domain->load_split("train", options.problems());
    const auto& first = experiment.arms.front();
    require_of_arms(experiment, options, "models", "the same models in all arms",
                    [&](const Arm& arm) { return arm.models == first.models; });
    require_of_arms(experiment, options, "seeds.split",
                    "one split for all arms, and not the training split", [&](const Arm& arm) {
                      return arm.seeds.split == first.seeds.split && arm.seeds.split != "train";
                    });
    require_of_arms(experiment, options, "seeds.count",
                    "images left over beside the seeds and study.fresh_seeds", [&](const Arm& arm) {
                      const auto data =
                          experiment.domain->load_split(arm.seeds.split, options.problems());
                      return !data || arm.seeds.count + settings_.fresh_seeds < data->size();
                    });
    if (!settings_.fresh_arm.empty() &&
        std::ranges::count(experiment.arms, settings_.fresh_arm, &Arm::name) == 0) {
      options.reject("fresh_arm", "no arm has that name");
    }
    for (const auto& model : experiment.models_of(first)) {
      if (std::ranges::count(settings_.starts, "reduced") == 0 ||
          experiment.published.value(first, "start", {{"model", model->name}}))
        continue;
      options.reject("starts", "study.published gives no starting accuracy for " + model->name);
    }
    if (!settings_.keep.empty()) {
      options.problems().attempt([&] { require_writable(settings_.keep / "domain.toml"); },
                                 options.prefix("keep"));
    }
  }

  Workload workload(const Experiment& experiment) const override {
    const auto starts = static_cast<double>(settings_.starts.size());
    const auto& first = experiment.arms.front();
    const auto epochs = (experiment.arms.size() + 1) * settings_.recipe.epochs + 1;
    Workload work{.searches = 2 * starts};  // the fresh findings cost about as much again
    for (const std::size_t model : first.models) {
      work.training.push_back(
          {model, starts * static_cast<double>(experiment.repetitions * epochs *
                                               experiment.domain->split("train")->size())});
    }
    return work;
  }

  std::vector<Table> run(Lab& lab) const override { return Retraining{settings_, lab}.run(); }

 private:
  Settings settings_;
};

}  // namespace

std::unique_ptr<Study> make_retrain(Options& options) { return std::make_unique<Retrain>(options); }

}  // namespace dxrun
