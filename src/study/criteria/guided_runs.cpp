#include "study/criteria/guided_runs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "config/python_class.hpp"
#include "coverage/confidence.hpp"
#include "search/observe.hpp"
#include "study/arms/arm_results.hpp"
#include "study/criteria/input_pool.hpp"
#include "study/outcomes/quantities.hpp"

namespace dxrun {
namespace {

// Weights are picked on one half of the split, and tested on the other.
Trial guided_trial(const Experiment& experiment, const GuidedRun& run, int repetition) {
  const auto& arm = run.arm();
  auto trial = experiment.trial(arm, repetition + (run.is_test ? 0 : experiment.repetitions));
  const auto rows = trial.data->size();
  const auto shuffled = Rng{arm.rng_seed}.stream("halves").sample(rows, rows);
  auto seeds = arm.seeds.rows(rows / 2, trial.rng);
  for (auto& seed : seeds) seed = shuffled[seed + (run.is_test ? 0 : rows / 2)];
  trial.seeds = std::make_shared<const std::vector<std::uint32_t>>(std::move(seeds));
  if (run.family->is_weighted()) trial.method.guide_weight = static_cast<float>(run.weight);
  if (!run.steps.empty())
    trial.budget = {.steps = static_cast<std::uint64_t>(run.steps[repetition])};
  if (run.member == GuideFamily::kPlacebo && run.family->generator().keeps_mutants()) {
    auto placebo = *arm.settings.find("guide");
    // A matched rate has seven digits, as one that was written into an experiment would.
    const double rate = run.matches > 0 ? run.rates.at(run.is_test ? repetition : 0) : 0;
    placebo.put("rate", Value{std::stod(fmt::format("{:e}", rate))});
    trial.method.guide.criterion = control(placebo).criterion;
  }
  trial.varied =
      trial.varied +
      Row{{"stage", !run.steps.empty() ? "equal steps" : (run.is_test ? "testing" : "picking")},
          {"weight", run.weight},
          {"matches", run.matches > 0 ? run.family->members[run.matches].guide : ""}};
  return trial;
}

// Reads one trial's findings, and appends its suite to `suites`.
void read_suite(const TrialResult& result, std::size_t suite_size, FindingStream& findings,
                Dataset& suites) {
  const auto confirmed = result.tally.confirmed;
  for (std::size_t read = 0, seen = 0, taken = 0; read < result.tally.findings(); ++read) {
    const auto finding = findings.take();
    if (finding.step == 0 || !finding.confirmed) continue;
    if (confirmed >= suite_size && seen++ == taken * confirmed / suite_size) {
      suites.add(finding.input, result.trial.data->value(finding.seed));
      ++taken;
    }
  }
}

// The mean over the models. A guide is only asked about its own criterion, and a control about all.
Sample own_coverages(Engine& engine, const GuidedRun& run, const Dataset& suite) {
  const auto& members = run.family->members;
  std::vector<std::size_t> asked;
  for (auto member = GuideFamily::kPlacebo; member < members.size(); ++member) {
    if (member == run.member || run.member <= GuideFamily::kPlacebo) asked.push_back(member);
  }
  std::vector<Sample> by_model(members.size());
  for (const auto& model : run.trials.front().trial.models) {
    std::vector<ModelCoverage> coverages;
    for (const auto member : asked)
      coverages.push_back(engine.calibrations().start(members[member].arm->method.guide, model));
    observe_all(engine.batchers(), model, coverages, suite,
                [&](std::size_t /*row*/, std::size_t i, const Observation& seen) {
                  coverages[i].add(seen);
                });
    for (std::size_t i = 0; i < asked.size(); ++i) {
      const auto score = coverages[i].suite->score();
      const bool counts = members[asked[i]].arm->method.guide->kind == Traits::Kind::kCount;
      by_model[asked[i]].push_back(counts ? score.covered : 100 * score.share());
    }
  }
  return sample_over(by_model, mean);
}

double impartiality_of(std::span<const int> answers, std::size_t classes) {
  std::map<int, double> shares;
  for (const int answer : answers) shares[answer] += ratio(1, answers.size());
  double entropy = 0;
  for (const auto& [answer, share] : shares) entropy -= share * std::log(share);
  return entropy / std::log(classes);
}

using RunRepetition = std::pair<GuidedRun*, std::size_t>;

// Trials of one family go together, so that each mutant is made once for all their suites.
std::vector<GuidedOutcome> outcomes_of(const GuidedSearch& search,
                                       std::span<const RunRepetition> trials, JobInput& job) {
  auto& engine = search.context.engine;
  const auto& model = trials.front().first->trials.front().trial.models.front();
  FindingStream findings{job};
  Dataset suites{search.context.experiment.domain->space};
  std::vector<GuidedOutcome> outcomes;
  std::vector<std::size_t> starts{0};
  for (const auto& [run, repetition] : trials) {
    read_suite(run->trials[repetition], search.suite_size, findings, suites);
    outcomes.emplace_back().coverage.assign(run->family->members.size(), kNoValue);
    starts.push_back(suites.size());
  }
  if (suites.size() == 0) return outcomes;

  const ModelInputs shown{engine, model, suites, job};
  const auto logits = shown.logits();
  const auto answers = classes_of(logits);
  const auto of_mutants =
      to_vector(search.kept.of.at(model.get()),
                [&](const MutantRecipe& recipe) { return search.mutants.classes(shown, &recipe); });
  const auto classes = classes_in(*model);
  std::vector<std::vector<std::size_t>> killed;
  for (const int answer : answers)
    killed.push_back(pairs_killed(killed.size(), answer, classes, of_mutants));

  for (std::size_t i = 0; i < trials.size(); ++i) {
    std::vector<std::uint32_t> rows(starts[i + 1] - starts[i]);
    if (rows.empty()) continue;
    std::iota(rows.begin(), rows.end(), starts[i]);
    auto& outcome = outcomes[i];
    outcome.mutation_score = 100 * ratio(distinct_items(killed, rows), of_mutants.size() * classes);
    outcome.doubt = 0;
    for (const auto row : rows)
      outcome.doubt += answers[row] >= 0 ? Confidence{logits[row]}.doubt() : 0;
    outcome.impartiality =
        impartiality_of(std::span{answers}.subspan(starts[i], rows.size()), classes);
    outcome.coverage = own_coverages(engine, *trials[i].first, rows_of(suites, rows));
    job.serve();
  }
  return outcomes;
}

}  // namespace

std::vector<GuideFamily> guide_families(const Experiment& experiment) {
  std::vector<GuideFamily> families;
  std::vector<Arm> firsts;
  for (auto indices : arms_along(experiment.arms, "guide")) {
    const auto name_of = [&](std::size_t arm) {
      return plug_in_name(*experiment.arms[arm].settings.find("guide"));
    };
    firsts.push_back(experiment.arms[indices.front()]);
    auto& members = families.emplace_back().members;
    const auto find = [&](const std::string& name) {
      return std::ranges::find(indices, name, name_of);
    };
    if (find("none") == indices.end() || find("placebo") == indices.end()) continue;
    for (const auto* name : {"placebo", "none"})
      std::rotate(indices.begin(), find(name), find(name) + 1);
    for (const auto index : indices) {
      const auto& arm = experiment.arms[index];
      const bool is_plain = members.size() <= GuideFamily::kPlacebo ||
                            std::ranges::count(indices, name_of(index), name_of) == 1;
      members.push_back({&arm, is_plain ? name_of(index) : arm.setting("guide")});
    }
  }
  const auto labels = arm_labels(firsts, {});
  for (std::size_t i = 0; i < labels.size(); ++i)
    families[i].name =
        labels[i].empty() ? firsts[i].setting("generator.name") : describe(labels[i]);
  return families;
}

std::string GuidedRun::guide() const {
  const auto& own = family->members[member].guide;
  return matches > 0 ? own + " for " + family->members[matches].guide : own;
}

GuideTests::GuideTests(const GuideFamily& family, std::span<const GuidedRun> all,
                       bool at_equal_steps) {
  const auto find = [&](std::size_t member, const auto& fits) {
    const auto found = std::ranges::find_if(all, [&](const GuidedRun& run) {
      return run.family == &family && run.is_test && run.steps.empty() != at_equal_steps &&
             run.member == member && fits(run);
    });
    return found != all.end() ? &*found : nullptr;
  };
  const auto is_own = [](const GuidedRun& run) { return run.matches == 0; };
  unguided = find(GuideFamily::kUnguided, is_own);
  for (auto member = GuideFamily::kPlacebo; member < family.members.size(); ++member) {
    const auto* run = find(member, is_own);
    if (run == nullptr) continue;  // a fuzzer's placebo only has the runs that match a guide
    guides.emplace_back(run, find(GuideFamily::kPlacebo, [&](const GuidedRun& placebo) {
                          return member != GuideFamily::kPlacebo &&
                                 (family.generator().keeps_mutants()
                                      ? placebo.matches == member
                                      : placebo.weight == run->weight);
                        }));
  }
}

void GuidedSearch::run(std::span<GuidedRun> runs) const {
  constexpr std::size_t kInputsPerJob = 512;
  const auto& experiment = context.experiment;
  std::vector<Trial> trials;
  std::vector<RunRepetition> owners;
  for (auto& run : runs) {
    for (int i = 0; i < (run.is_test ? experiment.repetitions : picking_repetitions); ++i) {
      trials.push_back(guided_trial(experiment, run, i));
      owners.emplace_back(&run, i);
    }
  }
  auto results = context.engine.run(std::move(trials));
  const auto& count_faults = *std::ranges::find(quantities(), "faults", &Quantity::name)->scan;
  const auto faults =
      analyse(context, results, [&](const TrialResult& result, FindingStream& findings) {
        const bool is_test = owners[result.index - results.front().index].first->is_test;
        return is_test ? count_faults(context.engine, result, findings).front() : kNoValue;
      });

  std::vector<std::vector<RunRepetition>> groups;
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < owners.size(); ++i) {
    auto& run = *owners[i].first;
    if (groups.empty() || groups.back().front().first->family != run.family ||
        groups.back().size() * suite_size >= kInputsPerJob) {
      groups.emplace_back();
      jobs.push_back({jobs.size()});
    }
    groups.back().push_back(owners[i]);
    std::ranges::copy(context.engine.log().finding_records(results[i].index),
                      std::back_inserter(jobs.back().records));
    run.trials.push_back(std::move(results[i]));
    run.faults.push_back(faults[i]);
  }
  const auto outcomes = context.queue.map<std::vector<GuidedOutcome>>(
      "scoring suites", std::move(jobs), [&](const Job& job, JobInput& input) {
        return outcomes_of(*this, groups[job.index], input);
      });
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (std::size_t i = 0; i < groups[group].size(); ++i)
      groups[group][i].first->outcomes.push_back(outcomes[group][i]);
  }
}

}  // namespace dxrun
