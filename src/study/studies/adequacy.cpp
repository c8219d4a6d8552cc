#include <algorithm>

#include <fmt/format.h>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "data/data_file.hpp"
#include "engine/measuring/observing_evaluator.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/criteria/correlations.hpp"
#include "study/criteria/model_mutants.hpp"
#include "study/criteria/suite_scorers.hpp"

namespace dxrun {
namespace {

// One model on one pool: an arm's inputs, or else a split that is scored whole.
struct PoolSubject {
  const ArmResults* group = nullptr;
  std::string split;
  std::shared_ptr<const Model> model;
  std::vector<std::vector<int>> answers;  // the model's for each input, and then each mutant's

  bool is_searched() const {
    return group != nullptr && group->arm.method.generator->traits.changes_seeds;
  }
  Job job(StudyContext& context, std::size_t index) const {
    Job made{index};
    for (const auto& result : is_searched() ? group->trials : std::span<const TrialResult>{})
      std::ranges::copy(context.engine.log().finding_records(result.index),
                        std::back_inserter(made.records));
    return made;
  }
  InputPool pool(const Experiment& experiment, JobInput& input) const {
    if (group == nullptr) return pool_of(*experiment.domain->splits.at(split));
    FindingStream findings{input};
    return pool_of(group->trials, findings);
  }
  const Dataset& source(const Experiment& experiment) const {
    return *experiment.domain->splits.at(group != nullptr ? group->arm.seeds.split : split);
  }
};

// One way to score one subject's suites.
struct ScoreColumn {
  const PoolSubject* subject;
  std::string name;
  bool is_outcome;
  std::function<SuiteScorer(const InputPool&, JobInput&)> scorer;  // empty for a criterion
  CriterionSetup criterion;
};

using ColumnGroup = std::span<const ScoreColumn>;

// The columns that one job scores. A large model's criteria go together, to share a pass. A small
// model's go to different ranks, since scoring their suites takes longer than a pass.
std::vector<ColumnGroup> groups_of(std::span<const ScoreColumn> columns) {
  std::vector<ColumnGroup> groups;
  for (const auto& column : columns) {
    const auto* last = groups.empty() ? nullptr : &groups.back().back();
    if (last != nullptr && last->subject == column.subject && last->criterion && column.criterion &&
        is_large(*column.subject->model)) {
      groups.back() = {groups.back().data(), groups.back().size() + 1};
    } else {
      groups.emplace_back(&column, 1);
    }
  }
  return groups;
}

void for_each_scorer(Engine& engine, ColumnGroup group, const InputPool& pool, JobInput& job,
                     const std::function<void(const SuiteScorer&)>& use) {
  if (!group.front().criterion) return use(group.front().scorer(pool, job));
  const ModelInputs shown{engine, group.front().subject->model, pool.inputs, job};
  shown.observe(to_vector(group, &ScoreColumn::criterion), [&](std::size_t i, Observations seen) {
    use(coverage_scorer(shown, group[i].criterion, std::move(seen)));
  });
}

class Adequacy final : public Study {
 public:
  explicit Adequacy(Options& options)
      : suites_{options.integers("sizes", {100}, {2, 1e6}, "of the random suites"),
                static_cast<std::size_t>(
                    options.integer("suites", 1000, {10, 1e5}, "for each size and half")),
                static_cast<std::size_t>(options.integer(
                    "halves", 10, {3, 100}, "random halves of the inputs, for the intervals"))},
        features_{.elements = true,
                  .layers = {options.texts("diversity_layers", {"last_hidden"},
                                           "whose elements geometric diversity is taken on")}},
        scored_{options.texts("score", {}, "splits to score, each as one suite")},
        mutants_{options.table("mutants")} {
    constexpr double kMostSuites = 1e6;
    if (suites_.sizes.empty() ||
        std::ranges::adjacent_find(suites_.sizes, std::greater_equal{}) != suites_.sizes.end())
      options.reject("sizes", "must list one or more sizes, from the smallest up");
    if (static_cast<double>(suites_.sizes.size() * suites_.count * suites_.halves) > kMostSuites)
      options.reject("suites", "makes over a million suites, with these sizes and halves");
    for (auto* entry : options.tables("clusters")) {
      const auto model = entry->text("model", {}, "the model's name");
      if (clusters_.contains(model)) entry->reject("model", "has clusters already");
      DataFile{*entry, "file", "its mispredicted seeds, with their clusters", Catalogue{}}.attempt(
          options.problems(),
          [&](const fs::path& path) { clusters_[model] = read_fault_clusters(path); });
    }
  }

  Value defaults(const Domain& domain) const override { return seeds_and_usual_measures(domain); }

  // The trial's seeds stand in for its findings, and every mutant is taken to be kept.
  AnalysisCost try_analyses(StudyContext& context, const Trial& trial, double findings,
                            JobInput& job) const override {
    constexpr std::size_t kLeastInputs = 16;
    const auto repetitions = context.experiment.repetitions;
    const auto inputs = trial.method.generator->traits.changes_seeds
                            ? static_cast<std::size_t>(findings) * repetitions
                            : std::min(trial.data->size(), trial.seeds->size() * repetitions);
    const auto first_seeds = [&](std::size_t count) {
      return pool_of(rows_of(*trial.data, to_vector(indices_below(count), [&](std::size_t i) {
        return (*trial.seeds)[i % trial.seeds->size()];
      })));
    };
    AnalysisCost cost;
    for (const auto& model : trial.models) {
      PoolSubject subject{nullptr, trial.split, model};
      InputPool pool = first_seeds(0);
      const double one_mutant =
          seconds_for(inputs + mutants_.inputs_to_choose(), kLeastInputs, [&](std::size_t count) {
            pool = first_seeds(count);
            subject.answers.assign(
                1 + mutants_.count(),
                mutants_.classes({context.engine, model, pool.inputs, job}, nullptr));
          });
      cost.seconds += one_mutant * static_cast<double>(subject.answers.size());
      pool = first_seeds(std::min<std::size_t>(pool.seeds.size(), suites_.sizes.back()));
      for (auto& answers : subject.answers) answers.resize(pool.seeds.size());
      std::vector<ScoreColumn> columns;
      add_columns(context, subject, columns);
      for (const auto group : groups_of(columns))
        cost.seconds += seconds_to_score(context.engine, group, pool, inputs, job);
    }
    return cost;
  }

  std::string content_hash() const override {
    Sha256 hash;
    for (const auto& [model, clusters] : clusters_) {
      for (const auto& [row, cluster] : clusters) hash.add(model).add(row).add(cluster);
    }
    return hash.hex();
  }

  void prepare(Experiment& experiment, Options& options) const override {
    require_classes(experiment, options);
    require_true_controls(experiment, options);
    mutants_.prepare(experiment, options);
    require_same_in_arms(experiment, options, {"measure", "neurons", "profile"});
    for (const std::string taken :
         {kDiversity, "mutation_score", "errors", "fault_clusters", "suite", "model", "inputs"}) {
      require_of_arms(
          experiment, options, "measure", "another label than " + taken,
          [&](const Arm& arm) { return !contains(arm.measures, taken, &Measure::label); });
    }
    auto& splits = experiment.domain->splits;
    for (const auto& split : scored_) {
      if (splits.contains(split)) {
        splits.load(split, options.problems());
      } else {
        options.reject("score",
                       "the domain has no split \"{0}\"; add one, as in "
                       "domain.splits.{0}.images = \"folder\"",
                       split);
      }
    }
    const auto names = to_vector(experiment.domain->models, &Model::name);
    for (const auto& [model, clusters] : clusters_) {
      if (!contains(names, model))
        options.reject("clusters", "no model is named \"{}\"; {}", model, suggest(model, names));
    }
    const auto layouts = layouts_of(experiment.domain->models, {.elements = true});
    LayerChoice::check(options, "diversity_layers", features_.layers, layouts);
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    auto groups = by_arm(experiment, results, {});
    std::vector<PoolSubject> subjects;
    Models models;
    for (auto& group : groups) {
      std::erase_if(group.label, [](const Field& field) { return field.name == "models"; });
      for (const auto& model : group.trials.front().trial.models) {
        subjects.push_back({&group, "", model});
        if (!contains(models, model)) models.push_back(model);
      }
    }
    for (const auto& split : scored_) {
      for (const auto& model : models) subjects.push_back({nullptr, split, model});
    }
    const auto kept = mutants_.draw(context, models);
    answer(context, kept, subjects);

    std::vector<ScoreColumn> columns;
    for (const auto& subject : subjects) add_columns(context, subject, columns);
    auto scores = score(context, columns);

    Correlations correlations{suites_, experiment.published};
    Table whole{"suites",
                "The given suites",
                {"Measures are in percent of the items, or counts. All grow with the number of "
                 "inputs, so compare only suites of one size.",
                 kept.note}};
    for (const auto& subject : subjects) {
      std::vector<SuiteScores> own;
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (columns[i].subject == &subject)
          own.push_back({columns[i].name, columns[i].is_outcome, std::move(scores[i])});
      }
      const auto inputs = subject.answers.front().size();
      if (subject.group != nullptr) {
        correlations.add(subject.group->arm, subject.group->label, subject.model->name, inputs,
                         own);
        continue;
      }
      Row row{{"suite", subject.split}, {"model", subject.model->name}, {"inputs", inputs}};
      for (const auto& column : own) row.emplace_back(column.name, column.values.front());
      whole.add(row);
    }
    auto tables = correlations.tables();
    tables[1].notes.push_back(kept.note);
    whole.hints = {{"keys", "suite\nmodel"}};
    if (whole.rows() > 0) tables.push_back(whole);
    tables.push_back(kept.table);
    tables.push_back(answer_table(correlations.sentences()));
    return tables;
  }

 private:
  // On a pool of `inputs`, by what it takes on a sample of them.
  double seconds_to_score(Engine& engine, ColumnGroup group, const InputPool& sample,
                          std::size_t inputs, JobInput& job) const {
    const Stopwatch watch;
    double scoring = 0;
    double trying = 0;
    for_each_scorer(engine, group, sample, job, [&](const SuiteScorer& of) {
      const Stopwatch own;
      scoring += seconds_of_suites(of, sample, inputs);
      trying += own.cpu_seconds();
    });
    return scoring + ((watch.cpu_seconds() - trying) * ratio(inputs, sample.seeds.size()));
  }

  double seconds_of_suites(const SuiteScorer& of, const InputPool& sample,
                           std::size_t inputs) const {
    double seconds = 0;
    for (const std::size_t size : suites_.sizes) {
      if (inputs < RandomSuites::least_pool(size)) continue;
      const auto rows = to_vector(indices_below(size), [&](std::size_t i) {
        return sample.seeds[i % sample.seeds.size()];
      });
      seconds += seconds_for(suites_.count * suites_.halves, 1, [&](std::size_t suites) {
        while (suites-- > 0) of(rows);
      });
    }
    return seconds;
  }

  void answer(StudyContext& context, const KeptMutants& kept,
              std::span<PoolSubject> subjects) const {
    std::vector<std::pair<PoolSubject*, const MutantRecipe*>> parts;
    std::vector<Job> jobs;
    for (auto& subject : subjects) {
      parts.emplace_back(&subject, nullptr);
      for (const auto& recipe : kept.of.at(subject.model.get()))
        parts.emplace_back(&subject, &recipe);
      while (jobs.size() < parts.size()) jobs.push_back(subject.job(context, jobs.size()));
    }
    auto answers = context.queue.map<std::vector<int>>(
        "running model mutants", std::move(jobs), [&](const Job& job, JobInput& input) {
          const auto [subject, recipe] = parts[job.index];
          const auto inputs = subject->pool(context.experiment, input).inputs;
          return mutants_.classes({context.engine, subject->model, inputs, input}, recipe);
        });
    for (std::size_t i = 0; i < parts.size(); ++i)
      parts[i].first->answers.push_back(std::move(answers[i]));
  }

  // Null unless the subject's inputs are the seeds that the model has clusters of.
  const FaultClusters* clusters_of(const Experiment& experiment, const PoolSubject& subject) const {
    const auto found = clusters_.find(subject.model->name);
    if (found == clusters_.end() || subject.group == nullptr || subject.is_searched())
      return nullptr;
    const auto& clusters = found->second;
    FindingStream none{std::vector<Finding>{}};
    const auto pool = pool_of(subject.group->trials, none);
    std::size_t misfits = 0;
    std::size_t errors = 0;
    for (std::size_t i = 0; i < pool.seeds.size(); ++i) {
      const bool is_wrong = subject.answers.front()[i] != pool.inputs.label(i);
      errors += is_wrong ? 1 : 0;
      misfits += is_wrong != clusters.contains(pool.seeds[i]) ? 1 : 0;
    }
    // Another back end may turn a few near ties.
    if (misfits > 1 + (errors / 100) ||
        clusters.rbegin()->first >= subject.source(experiment).size()) {
      throw Refusal{fmt::format(
          "study.clusters: the file for {} does not list the inputs that it mispredicts in the {} "
          "split; they differ in {}. Check the model, its preprocessing and the labels",
          subject.model->name, subject.group->arm.seeds.split, misfits)};
    }
    return &clusters;
  }

  void add_columns(StudyContext& context, const PoolSubject& subject,
                   std::vector<ScoreColumn>& columns) const {
    const auto& experiment = context.experiment;
    auto& engine = context.engine;
    const auto add = [&](const std::string& name, bool is_outcome, const auto& scorer) {
      columns.push_back({&subject, name, is_outcome, scorer});
    };
    auto measures = experiment.arms.front().measures;
    for (const std::string name : {kDoubt, kPlacebo}) {
      if (!contains(measures, name, &Measure::label))
        measures.push_back({name, control(toml_table({{"name", name}}))});
    }
    for (const auto& measure : measures)
      columns.push_back({&subject, measure.label, false, {}, measure.setup});
    add(kDiversity, false, [&](const InputPool& pool, JobInput& job) {
      return diversity_scorer({engine, subject.model, pool.inputs, job}, features_);
    });
    add("mutation_score", true, [&](const InputPool& pool, JobInput& /*job*/) {
      return mutation_scorer(pool, subject.answers, classes_in(*subject.model));
    });
    if (!subject.is_searched() && subject.source(experiment).labelled()) {
      add("errors", true, [&](const InputPool& pool, JobInput& /*job*/) {
        return error_scorer(pool, subject.answers.front());
      });
    }
    if (const auto* clusters = clusters_of(experiment, subject)) {
      add("fault_clusters", true, [clusters](const InputPool& pool, JobInput& /*job*/) {
        return cluster_scorer(pool, *clusters);
      });
    }
  }

  std::vector<Sample> score(StudyContext& context, std::span<const ScoreColumn> columns) const {
    const auto groups = groups_of(columns);
    std::vector<Job> jobs;
    for (const auto group : groups)
      jobs.push_back(group.front().subject->job(context, jobs.size()));
    auto by_group = context.queue.map<std::vector<Sample>>(
        "scoring suites", std::move(jobs), [&](const Job& job, JobInput& input) {
          const auto& subject = *groups[job.index].front().subject;
          const auto pool = subject.pool(context.experiment, input);
          std::vector<Sample> samples;
          const auto score_suites = [&](const SuiteScorer& of) {
            if (subject.group == nullptr) return samples.push_back({of(pool.seeds)});
            samples.push_back(suites_.scores(
                pool, Rng{subject.group->arm.rng_seed}.stream("adequacy"), [&](SuiteRows rows) {
                  input.serve();
                  return of(rows);
                }));
          };
          for_each_scorer(context.engine, groups[job.index], pool, input, score_suites);
          return samples;
        });
    std::vector<Sample> scores;
    for (auto& samples : by_group) std::ranges::move(samples, std::back_inserter(scores));
    return scores;
  }

  RandomSuites suites_;
  NeuronChoice features_;
  std::vector<std::string> scored_;
  ModelMutants mutants_;
  std::map<std::string, FaultClusters> clusters_;
};

}  // namespace

std::unique_ptr<Study> make_adequacy(Options& options) {
  return std::make_unique<Adequacy>(options);
}

}  // namespace dxrun
