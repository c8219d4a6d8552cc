#include <algorithm>

#include "base/text.hpp"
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
  std::vector<Measure> measures;
  std::vector<std::vector<int>> answers;  // the model's for each input, and then each mutant's
  Sample doubts;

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
  InputPool originals(const Experiment& experiment, JobInput& input) const {
    if (group == nullptr) return pool_of(*experiment.domain->splits.at(split));
    FindingStream findings{input};
    return pool_of(group->trials, findings);
  }
  // Findings make only random suites, since the others need labels to be judged.
  bool is_varied() const { return group != nullptr && !is_searched(); }
};

// One way to score suites, for all the ways to draw them but those that it excepts.
struct ScoreColumn {
  std::string name;
  SuiteScorer of;
  bool is_outcome = false;
  std::vector<SuiteDraw> except;
};

// What one job does for one subject. It makes one column after the other, to hold few at a time.
struct Scoring {
  using Take = std::function<void(const ScoreColumn&)>;

  const PoolSubject* subject;
  std::function<void(const InputPool&, const ModelInputs&, const Take&)> columns;
};

class Adequacy final : public Study {
 public:
  explicit Adequacy(Options& options)
      : suites_{options.integers("sizes", {100}, {2, 1e6}, "of the random suites"),
                static_cast<std::size_t>(
                    options.integer("suites", 1000, {10, 1e5}, "for each kind, size and half")),
                static_cast<std::size_t>(options.integer(
                    "halves", 10, {3, 100}, "random halves of the inputs, for the intervals"))},
        features_{.elements = true,
                  .layers = {options.texts("diversity_layers", {"last_hidden"},
                                           "whose elements geometric diversity is taken on")}},
        scored_{options.texts("score", {}, "splits to score, each as one suite")},
        tested_{options.text("tested", kDoubt, "the measure that is set against each other")},
        mutants_{options.table("mutants")},
        variations_{options},
        faults_{options} {
    constexpr double kMostSuites = 1e6;
    const std::vector<std::string> kinds{kSuiteDraws.begin(), kSuiteDraws.end()};
    for (const auto kind : read_choices(options, "kinds", kinds, kinds, "of suites"))
      draws_.push_back(static_cast<SuiteDraw>(kind));
    if (suites_.sizes.empty() ||
        std::ranges::adjacent_find(suites_.sizes, std::greater_equal{}) != suites_.sizes.end())
      options.reject("sizes", "must list one or more sizes, from the smallest up");
    if (static_cast<double>(suites_.sizes.size() * suites_.count * suites_.halves) > kMostSuites)
      options.reject("suites", "makes over a million suites, with these sizes and halves");
  }

  Value defaults(const Domain& domain) const override { return seeds_and_usual_measures(domain); }

  // The trial's seeds stand in for its findings, and every mutant is taken to be kept.
  AnalysisCost try_analyses(StudyContext& context, const Trial& trial, double findings,
                            JobInput& job) const override {
    constexpr std::size_t kLeastInputs = 16;
    const auto repetitions = context.experiment.repetitions;
    const bool is_searched = trial.method.generator->traits.changes_seeds;
    const auto inputs = is_searched
                            ? static_cast<std::size_t>(findings) * repetitions
                            : std::min(trial.data->size(), trial.seeds->size() * repetitions);
    const auto first_seeds = [&](std::size_t count) {
      return pool_of(trial.data, to_vector(indices_below(count), [&](std::size_t i) {
                       return (*trial.seeds)[i % trial.seeds->size()];
                     }));
    };
    AnalysisCost cost;
    for (const auto& model : trial.models) {
      PoolSubject subject{nullptr, trial.split, model, measures_of(trial.measuring.measures)};
      std::size_t tried = 0;
      cost.seconds +=
          static_cast<double>(1 + mutants_.count()) *
          seconds_for(inputs + mutants_.inputs_to_choose(), kLeastInputs, [&](std::size_t count) {
            ModelInputs{context.engine, model, first_seeds(tried = count).inputs, job}.logits();
          });
      auto pool = first_seeds(std::min<std::size_t>(tried, suites_.sizes.back()));
      if (!is_searched) pool = varied(std::move(pool), 0);
      const ModelInputs shown{context.engine, model, pool.inputs, job};
      const auto logits = shown.logits();
      subject.answers.assign(1 + mutants_.count(), classes_of(logits));
      subject.doubts = doubts_of(logits);
      for (const auto& scoring : scorings_of(context.experiment, subject))
        cost.seconds +=
            seconds_to_score(scoring, pool, shown, inputs, is_searched ? 1 : draws_.size());
    }
    return cost;
  }

  std::string content_hash() const override { return faults_.content_hash(); }

  void prepare(Experiment& experiment, Options& options) const override {
    require_classes(experiment, options);
    require_true_controls(experiment, options);
    mutants_.prepare(experiment, options);
    variations_.prepare(experiment.domain->space, options);
    faults_.prepare(experiment, options);
    if (contains(draws_, SuiteDraw::kShifted) && !variations_.can_shift(experiment.domain->space))
      experiment.notes.emplace_back("No corruption fits these inputs, so no suite is shifted.");
    if (!scored_.empty())
      require_same_in_arms(experiment, options, {"measure", "neurons", "profile"});
    for (const auto& arm : experiment.arms) check_names(experiment, arm, options);
    require_a_size_that_fits(experiment, options);
    if (mutants_.count() == 0) {
      require_labels(experiment, options);
      require_of_arms(experiment, options, "generator.name", "model mutants to judge findings by",
                      [](const Arm& arm) { return !arm.method.generator->traits.changes_seeds; });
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
        subjects.push_back({&group, group.arm.seeds.split, model, measures_of(group.arm.measures)});
        if (!contains(models, model)) models.push_back(model);
      }
    }
    for (const auto& split : scored_) {
      for (const auto& model : models)
        subjects.push_back({nullptr, split, model, subjects.front().measures});
    }
    const auto kept = mutants_.draw(context, models);
    answer(context, kept, subjects);
    for (const auto& subject : subjects) {
      if (!subject.is_varied()) continue;
      const auto misfit =
          faults_.misfit(seeds_of(subject), *experiment.domain->splits.at(subject.split),
                         *subject.model, subject.answers.front());
      if (!misfit.empty()) throw Refusal{misfit};
    }
    const auto scores = score(context, subjects);

    Correlations correlations{suites_, experiment.published, tested_};
    Table whole{"suites",
                "The given suites",
                {"Measures are in percent of the items, or counts. Most grow with the number of "
                 "inputs, so compare only suites of one size.",
                 kept.note}};
    for (const auto& subject : subjects) {
      const auto& own = scores.at(&subject);
      if (subject.group != nullptr) {
        correlations.add(subject.group->arm, subject.group->label, *subject.model,
                         subject.is_varied() ? seeds_of(subject).originals : subject.doubts.size(),
                         own);
        continue;
      }
      Row row{{"suite", subject.split},
              {"model", subject.model->name},
              {"inputs", subject.doubts.size()}};
      for (const auto& column : own) row.emplace_back(column.name, column.values.front());
      whole.add(row);
    }
    whole.hints = {{"keys", "suite\nmodel"}};
    return correlations.tables(kept.note, {whole, kept.table});
  }

 private:
  static std::vector<Measure> measures_of(const std::vector<Measure>& own) {
    return with_controls(own, {kDoubt, kPlacebo});
  }

  // How many findings a search gives is known only afterwards, and a split to score needs no pool.
  void require_a_size_that_fits(const Experiment& experiment, Options& options) const {
    if (!scored_.empty() || suites_.sizes.empty()) return;
    std::size_t most = 0;
    for (const auto& arm : experiment.arms) {
      if (arm.method.generator->traits.changes_seeds) return;
      most = std::max(most, std::min(experiment.domain->splits.at(arm.seeds.split)->size(),
                                     arm.seeds.count * experiment.repetitions));
    }
    const auto size = suites_.sizes.front();
    if (const auto least = RandomSuites::least_pool(size); most < least)
      options.reject("sizes", "suites of {} need {} seeds to be drawn from, and there are {}", size,
                     least, most);
  }

  void check_names(const Experiment& experiment, const Arm& arm, Options& options) const {
    std::vector<std::string> names{kDoubtBuckets, kDistinctInputs, kDiversity};
    for (const auto& measure : measures_of(arm.measures)) {
      names.push_back(measure.label);
      if (measure.setup->scores_inputs) names.push_back(measure.label + kSummed);
    }
    Leads::require_among(tested_, names, options);
    names.insert(names.end(), {kMutationScore, kErrors, kClassPairs, kFaultClusters, "suite",
                               "model", "inputs"});
    for (const auto& name : names) {
      if (std::ranges::count(names, name) == 1) continue;
      require_of_arms(experiment, options, "measure", "another label than " + name,
                      [&](const Arm& other) { return &other != &arm; });
    }
  }

  InputPool varied(InputPool pool, std::uint64_t rng_seed) const {
    return variations_.added_to(std::move(pool), contains(draws_, SuiteDraw::kRedundant),
                                contains(draws_, SuiteDraw::kShifted), rng_seed);
  }
  // For a subject that is varied, which needs no findings.
  InputPool seeds_of(const PoolSubject& subject) const {
    FindingStream none{std::vector<Finding>{}};
    return varied(pool_of(subject.group->trials, none), subject.group->arm.rng_seed);
  }
  InputPool pool_of_subject(const Experiment& experiment, const PoolSubject& subject,
                            JobInput& input) const {
    return subject.is_varied() ? seeds_of(subject) : subject.originals(experiment, input);
  }

  // On a pool of `inputs`, by what it takes on a sample of them.
  double seconds_to_score(const Scoring& scoring, const InputPool& sample, const ModelInputs& shown,
                          std::size_t inputs, std::size_t draws) const {
    const Stopwatch watch;
    double seconds = 0;
    double trying = 0;
    scoring.columns(sample, shown, [&](const ScoreColumn& column) {
      const Stopwatch own;
      for (const std::size_t size : suites_.sizes) {
        if (inputs < RandomSuites::least_pool(size)) continue;
        const auto rows = to_vector(indices_below<std::uint32_t>(size), [&](std::uint32_t i) {
          return static_cast<std::uint32_t>(i % sample.inputs.size());
        });
        seconds += seconds_for(draws * suites_.count * suites_.halves, 1, [&](std::size_t suites) {
          while (suites-- > 0) column.of(rows);
        });
      }
      trying += own.cpu_seconds();
    });
    return seconds + ((watch.cpu_seconds() - trying) * ratio(inputs, sample.originals));
  }

  // Mutants answer only the originals, since they cost a pass each.
  void answer(StudyContext& context, const KeptMutants& kept,
              std::span<PoolSubject> subjects) const {
    struct Answers {
      std::vector<int> classes;
      Sample doubts;
    };
    std::vector<std::pair<PoolSubject*, const MutantRecipe*>> parts;
    std::vector<Job> jobs;
    for (auto& subject : subjects) {
      if (subject.is_varied())
        observe_ahead(context, subject.model, seeds_of(subject).inputs, subject.measures,
                      features_);
      parts.emplace_back(&subject, nullptr);
      for (const auto& recipe : kept.of.at(subject.model.get()))
        parts.emplace_back(&subject, &recipe);
      while (jobs.size() < parts.size()) jobs.push_back(subject.job(context, jobs.size()));
    }
    auto answers = context.queue.map<Answers>(
        "running models and mutants", std::move(jobs), [&](const Job& job, JobInput& input) {
          const auto [subject, recipe] = parts[job.index];
          const auto pool = recipe != nullptr
                                ? subject->originals(context.experiment, input)
                                : pool_of_subject(context.experiment, *subject, input);
          const ModelInputs shown{context.engine, subject->model, pool.inputs, input};
          if (recipe != nullptr) return Answers{mutants_.classes(shown, recipe)};
          const auto logits = shown.logits();
          return Answers{classes_of(logits), doubts_of(logits)};
        });
    for (std::size_t i = 0; const auto& [subject, recipe] : parts) {
      if (recipe == nullptr) subject->doubts = std::move(answers[i].doubts);
      subject->answers.push_back(std::move(answers[i++].classes));
    }
  }

  // A small model's criteria go to different ranks, since scoring their suites takes longer than a
  // pass. Those of any other share one.
  std::vector<Scoring> scorings_of(const Experiment& experiment, const PoolSubject& subject) const {
    constexpr std::size_t kSmallMultiplyAdds = 10'000'000;
    using Take = const Scoring::Take&;
    using Shown = const ModelInputs&;
    std::vector<Scoring> all;
    const auto& measures = subject.measures;
    const auto together =
        subject.model->graph.multiply_adds() < kSmallMultiplyAdds ? 1 : measures.size();
    for (std::size_t first = 0; first < measures.size(); first += together) {
      const auto own = std::span{measures}.subspan(first, together);
      all.push_back(
          {&subject, [own](const InputPool& /*pool*/, Shown shown, Take take) {
             shown.observe(to_vector(own, &Measure::setup), [&](std::size_t i, Observations seen) {
               const auto summed = own[i].setup->scores_inputs ? summed_scorer(seen) : nullptr;
               take({own[i].label, coverage_scorer(shown, own[i].setup, std::move(seen))});
               if (summed) take({own[i].label + kSummed, summed});
             });
           }});
    }
    all.push_back({&subject, [&](const InputPool& pool, Shown shown, Take take) {
                     take({kDoubtBuckets, doubt_bucket_scorer(subject.doubts)});
                     take({kDistinctInputs, distinct_input_scorer(pool.inputs)});
                     take({kDiversity, diversity_scorer(shown, features_)});
                   }});
    all.push_back({&subject, [&](const InputPool& pool, Shown /*shown*/, Take take) {
                     add_outcomes(*experiment.domain->splits.at(subject.split), subject, pool,
                                  take);
                   }});
    return all;
  }

  void add_outcomes(const Dataset& split, const PoolSubject& subject, const InputPool& pool,
                    const Scoring::Take& take) const {
    using enum SuiteDraw;
    if (mutants_.count() > 0) {
      take({kMutationScore,
            mutation_scorer(pool, subject.answers, classes_in(*subject.model)),
            true,
            {kRedundant, kShifted}});
    }
    if (subject.is_searched() || !split.labelled()) return;
    // The files of clusters and of other labels are about the seeds' split.
    const auto& definitions = subject.group != nullptr ? faults_ : FaultDefinitions{};
    for (const auto& faults :
         definitions.of(pool, split, *subject.model, subject.answers.front())) {
      take({faults.name(), fault_scorer(faults), true,
            faults.kind == kFaultClusters ? std::vector{kShifted} : std::vector<SuiteDraw>{}});
    }
  }

  std::vector<SuiteScores> score_suites(StudyContext& context, const Scoring& scoring,
                                        JobInput& job) const {
    const auto& subject = *scoring.subject;
    const auto pool = pool_of_subject(context.experiment, subject, job);
    const auto classes = to_vector(indices_below(pool.originals), [&](std::size_t row) {
      return pool.inputs.label(row) >= 0 ? pool.inputs.label(row) : subject.answers.front()[row];
    });
    std::vector<SuiteScores> all;
    scoring.columns(
        pool, {context.engine, subject.model, pool.inputs, job}, [&](const ScoreColumn& column) {
          if (subject.group == nullptr)
            return all.push_back({column.name, column.is_outcome, {}, {column.of(pool.seeds)}});
          const auto of = [&](SuiteRows rows) {
            job.serve();
            return column.of(rows);
          };
          const auto rng = Rng{subject.group->arm.rng_seed}.stream("adequacy");
          for (const auto draw : subject.is_varied() ? draws_ : std::vector{SuiteDraw::kRandom}) {
            if (contains(column.except, draw) || (draw == SuiteDraw::kShifted && !pool.has_shifted))
              continue;
            all.push_back({column.name, column.is_outcome, draw,
                           suites_.scores(pool, draw, classes, rng, of)});
          }
        });
    return all;
  }

  std::map<const PoolSubject*, std::vector<SuiteScores>> score(
      StudyContext& context, std::span<const PoolSubject> subjects) const {
    std::vector<Scoring> scorings;
    for (const auto& subject : subjects)
      std::ranges::move(scorings_of(context.experiment, subject), std::back_inserter(scorings));
    std::vector<Job> jobs;
    for (const auto& scoring : scorings) jobs.push_back(scoring.subject->job(context, jobs.size()));
    auto done = context.queue.map<std::vector<SuiteScores>>(
        "scoring suites", std::move(jobs), [&](const Job& job, JobInput& input) {
          return score_suites(context, scorings[job.index], input);
        });
    std::map<const PoolSubject*, std::vector<SuiteScores>> scores;
    for (std::size_t i = 0; i < done.size(); ++i)
      std::ranges::move(done[i], std::back_inserter(scores[scorings[i].subject]));
    return scores;
  }

  RandomSuites suites_;
  NeuronChoice features_;
  std::vector<std::string> scored_;
  std::string tested_;
  ModelMutants mutants_;
  Variations variations_;
  FaultDefinitions faults_;
  std::vector<SuiteDraw> draws_;
};

}  // namespace

std::unique_ptr<Study> make_adequacy(Options& options) {
  return std::make_unique<Adequacy>(options);
}

}  // namespace dxrun
