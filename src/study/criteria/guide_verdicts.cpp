#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "study/arms/arm_results.hpp"
#include "study/criteria/guided_runs.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

using Of = GuidedOutcome;

enum TestKind : std::uint8_t {
  kCoverageGain,
  kCoverageOverPlacebo,
  kOverNone,
  kOverPlacebo,
  kScoreOverPlacebo
};
constexpr std::array kTestNames{"coverage_gain", "coverage_over_placebo", "over_no_guide",
                                "over_placebo", "score_over_placebo"};

// One guide on the seeds that its weight was not picked on.
struct TestedGuide {
  const GuidedRun* run;
  const GuidedRun* placebo;                     // null for the placebo itself
  std::array<Sample, kTestNames.size()> gains;  // the guide less a control, by repetition
  std::array<PairedTest, kTestNames.size()> tests;
  bool at_equal_cost = true;  // with both controls

  Row columns(std::size_t kind, const std::string& name) const {
    return with_interval(name, mean(gains.at(kind)), confidence_interval(gains.at(kind)));
  }
  Row columns(TestKind kind) const { return columns(kind, kTestNames.at(kind)); }

  std::string verdict() const {
    if (placebo == nullptr) return "";
    if (mean(run->coverage(run->member)) == 0 && mean(gains[kCoverageGain]) == 0)
      return "suites too small to cover anything";
    if (!at_equal_cost) return "costs are not equal";
    if (tests[kOverNone].has_too_few_pairs()) return "too few repetitions";
    if (tests[kCoverageGain].has_too_few_pairs()) return "too few findings to measure coverage";
    if (tests[kCoverageGain].shows(-1)) return "guidance lowered coverage";
    if (!tests[kCoverageGain].shows(1)) return "guidance had no effect on coverage";
    if (tests[kOverNone].shows(-1)) return "worse than no guide";
    if (!tests[kOverNone].shows(1)) return "no better than no guide";
    return tests[kOverPlacebo].shows(1) ? "better than both controls"
                                        : "no better than the placebo";
  }
};

std::vector<TestedGuide> test_guides(const GuideTests& tests) {
  const auto& unguided = *tests.unguided;
  std::vector<TestedGuide> guides;
  for (const auto& pair : tests.guides) {
    const auto* run = pair.first;
    auto& guide = guides.emplace_back(TestedGuide{run, pair.second});
    guide.at_equal_cost =
        spent_alike(run->trials, unguided.trials) &&
        (guide.placebo == nullptr || spent_alike(run->trials, guide.placebo->trials));
    const auto over = [&](const GuidedRun* control, auto quantity) {
      return control != nullptr ? differences(run->sample(quantity), control->sample(quantity))
                                : Sample{};
    };
    const auto coverage_over = [&](const GuidedRun* control) {
      return guide.placebo != nullptr
                 ? differences(run->coverage(run->member), control->coverage(run->member))
                 : Sample{};
    };
    guide.gains = {coverage_over(&unguided), coverage_over(guide.placebo),
                   over(&unguided, &Yield::seeds_broken), over(guide.placebo, &Yield::seeds_broken),
                   over(guide.placebo, &Of::mutation_score)};
  }
  for (std::size_t kind = 0; kind < kTestNames.size(); ++kind) {
    const auto family = to_vector(guides, [&](const auto& guide) { return guide.gains.at(kind); });
    for (std::size_t i = 0; const auto& test : paired_tests(family))
      guides[i++].tests.at(kind) = test;
  }
  return guides;
}

std::string in_words(const GuidedRun& unguided, std::span<const TestedGuide> guides) {
  auto text = fmt::format("{}: without a guide, {:.1f} seeds break.", unguided.family->name,
                          mean(unguided.broken()));
  std::map<std::string, std::vector<std::string>> by_verdict;
  std::vector<std::string> winners;
  for (const auto& guide : guides) {
    if (guide.at_equal_cost && guide.tests[kOverNone].shows(1) &&
        guide.tests[kOverPlacebo].shows(1))
      winners.push_back(guide.run->guide());
    const double broken = mean(guide.run->broken());
    if (guide.placebo == nullptr) {
      text += fmt::format(" With the placebo at its best weight, {:.1f} do.", broken);
    } else {
      by_verdict[guide.verdict()].push_back(fmt::format("{} ({:.1f})", guide.run->guide(), broken));
    }
  }
  // A verdict credits only a guide that raised its coverage, which would leave these unmentioned.
  text += winners.empty() ? " No guide is shown to break more than both no guide and the placebo."
                          : fmt::format(
                                " More than with no guide and with the placebo break with {}, "
                                "whether or not coverage rose.",
                                listed(winners));
  for (const auto& [verdict, names] : by_verdict) {
    text += fmt::format(" {}{}: {}.", static_cast<char>(verdict.front() - 'a' + 'A'),
                        verdict.substr(1), listed(names));
  }
  return text;
}

// Li et al. 2019: the search finds nearly as much without the criterion.
void claim_owed_to_search(const GuidedRun& unguided, std::span<const TestedGuide> guides,
                          Claims& claims) {
  constexpr double kNearly = 0.9;
  const TestedGuide* best = nullptr;
  for (const auto& guide : guides) {
    if (!counts_as_coverage(guide.run->arm().setting("guide.name"))) continue;
    if (best == nullptr || mean(guide.run->broken()) > mean(best->run->broken())) best = &guide;
  }
  if (best == nullptr) return;
  const auto bar = sample_over(best->run->broken(), [](double seeds) { return seeds * kNearly; });
  for (const auto& [control, name] :
       {std::pair{&unguided, "no guide"}, {best->placebo, "the placebo"}}) {
    claims.add(unguided.arm(),
               {"Li et al.: findings are owed to the search, not to its coverage term",
                unguided.family->name,
                fmt::format("seeds broken with {}, less 90% of those with the best guide, {}", name,
                            best->run->guide()),
                differences(control->broken(), bar), 0, kNoValue, best->at_equal_cost});
  }
}

// Harel-Canada et al. 2020: what rises and falls with neuron coverage, as its weight is swept.
void claim_harms_of_nc(const GuideFamily& family, std::span<const GuidedRun* const> runs,
                       Claims& claims) {
  for (std::size_t member = 0; member < family.members.size(); ++member) {
    const auto& arm = *family.members[member].arm;
    std::vector<const GuidedRun*> sweep;
    std::ranges::copy_if(runs, std::back_inserter(sweep), [&](const GuidedRun* run) {
      return run->member == member && !run->is_test;
    });
    if (sweep.empty() || arm.setting("guide.name") != "nc") continue;
    const auto claim = [&](const char* text, const char* effect, auto quantity, double sign) {
      Sample effects;
      for (std::size_t repetition = 0; repetition < sweep.front()->outcomes.size(); ++repetition) {
        Sample coverage;
        Sample values;
        for (const auto* run : sweep) {
          if (std::isnan(run->coverage(member)[repetition])) continue;
          coverage.push_back(run->coverage(member)[repetition]);
          values.push_back(run->sample(quantity)[repetition]);
        }
        effects.push_back(sign * spearman(coverage, values));
      }
      claims.add(arm,
                 {fmt::format("Harel-Canada et al.: a suite with higher neuron coverage {}", text),
                  family.name + ", " + family.members[member].guide,
                  fmt::format("{}, across the weights", effect), effects});
    };
    claim("finds fewer defects", "minus the rho of nc and seeds broken", &Yield::seeds_broken, -1);
    claim("looks less natural", "the rho of nc and the L2 change", &Yield::l2, 1);
    claim("favours some classes", "minus the rho of nc and impartiality", &Of::impartiality, -1);
  }
}

Row label_of(const GuidedRun& run) {
  return {{"arm", run.family->name}, {"guide", run.guide()}, {"weight", run.weight}};
}

Row sweep_row(const GuidedRun& run, const GuidedRun& unguided) {
  auto row = label_of(run) + mean_and_range("seeds_broken", run.broken()) +
             mean_and_range("coverage_gain",
                            differences(run.coverage(run.member), unguided.coverage(run.member))) +
             mean_and_range("mutation_score", run.sample(&Of::mutation_score));
  const ArmResults group{run.arm(), {}, run.trials};
  row = row + Row{{"doubt", mean(run.sample(&Of::doubt))},
                  {"findings", mean(group.sample(&Tally::confirmed))},
                  {"l2", mean(run.sample(&Yield::l2))},
                  {"impartiality", mean(run.sample(&Of::impartiality))}};
  if (run.family->generator().keeps_mutants())
    row.emplace_back("queued", mean(group.sample(&Tally::queued)));
  return row;
}

struct GuidanceTables {
  Table sweep;
  Table effects;
  Table gains;
  Table suites;
  Table tests{"guide_tests", "Each paired test"};
  Table trials{"guide_trials", "Each repetition of the tests"};

  void add_tested(const GuidedRun& run, const TestedGuide& guide) {
    const auto label = label_of(run);
    effects.add(label + guide.columns(kCoverageGain) + Row{{"seeds_broken", mean(run.broken())}} +
                guide.columns(kOverNone) + guide.columns(kOverPlacebo) +
                Row{{"verdict", guide.verdict()}});
    if (guide.placebo != nullptr) {
      gains.add(label + Row{{"coverage", mean(run.coverage(run.member))}} +
                guide.columns(kCoverageGain) + guide.columns(kCoverageOverPlacebo));
    }
    suites.add(label + Row{{"mutation_score", mean(run.sample(&Of::mutation_score))}} +
               guide.columns(kScoreOverPlacebo) +
               Row{{"doubt", mean(run.sample(&Of::doubt))}, {"l2", mean(run.sample(&Yield::l2))}});
    for (std::size_t kind = 0; kind < kTestNames.size(); ++kind) {
      if (guide.gains.at(kind).empty()) continue;
      const auto& test = guide.tests.at(kind);
      tests.add(label + Row{{"test", kTestNames.at(kind)}, {"pairs", test.pairs}} +
                guide.columns(kind, "difference") + Row{{"p", test.p}, {"p_holm", test.p_holm}});
    }
    for (std::size_t i = 0; i < run.outcomes.size(); ++i) {
      const auto& outcome = run.outcomes[i];
      trials.add(label + Row{{"trial", run.trials[i].index},
                             {"seeds_broken", run.trials[i].yield.seeds_broken},
                             {"coverage", outcome.coverage[run.member]},
                             {"mutation_score", outcome.mutation_score},
                             {"doubt", outcome.doubt}});
    }
  }
};

GuidanceTables blank_tables(const Experiment& experiment, const KeptMutants& kept,
                            std::size_t suite_size) {
  const auto coverage = fmt::format(
      "coverage_gain: the guide's own criterion on {} of its findings, less that on {} unguided "
      "ones; in percent of the items, or as a count. Trials with fewer findings have none.",
      suite_size, suite_size);
  const auto* intervals =
      "Intervals are Student's at 95%, paired by repetition. The placebo has the guide's weight, "
      "and keeps as many mutants.";
  GuidanceTables made{
      {"guidance",
       "Each guide at each weight, at equal passes: mean and range",
       {"On the seeds that weights are picked on. A fuzzer has no weight, and shows its only runs.",
        coverage, kept.note}},
      {"guide_effects",
       "Seeds broken with each guide, at its picked weight and on other seeds, in " +
           repetitions_of(experiment),
       {coverage, intervals,
        "Verdicts are by Wilcoxon's signed-rank test, at 5% after Holm's correction over the "
        "guides.",
        "A guide's gradient passes through every model that it guides, which can cost passes even "
        "at a negligible weight. The placebo guides every model, so a guide that skips one pays "
        "less."}},
      {"guide_gains",
       fmt::format("Does a guide raise its own criterion on a suite of {} findings?", suite_size),
       {"coverage: in percent of the items, or as a count. A count of inputs cannot exceed the "
        "suite's size, so near that there is no room for a gain.",
        "coverage_gain: over no guide. A placebo changes the findings too, and so can raise a "
        "criterion by itself.",
        intervals}},
      {"guide_suites",
       fmt::format("What suites of {} findings do to model mutants", suite_size),
       {kept.note,
        "Inputs near a boundary kill almost any mutant, so read the score beside the suite's "
        "doubt.",
        intervals}}};
  made.sweep.hints = {{"keys", "arm\nguide\nweight"},
                      {"x", "weight"},
                      {"y", "seeds_broken\nmutation_score"},
                      {"panels", "arm"},
                      {"best", "seeds_broken"}};
  made.effects.hints = {{"keys", "arm\nguide"}, {"panels", "arm"}, {"best", "seeds_broken"}};
  made.gains.hints = {{"keys", "arm\nguide"}, {"panels", "arm"}};
  made.suites.hints = {{"keys", "arm\nguide"}, {"panels", "arm"}, {"best", "mutation_score"}};
  made.tests.hints = {{"keys", "arm\nguide\ntest"}, {"detail", 1}};
  made.trials.hints = {
      {"keys", "guide"}, {"panels", "arm"}, {"box", "seeds_broken"}, {"detail", 1}};
  return made;
}

}  // namespace

std::vector<Table> guidance_tables(const Experiment& experiment,
                                   std::span<const GuideFamily> families,
                                   std::span<const GuidedRun> all_runs, const KeptMutants& kept,
                                   std::size_t suite_size) {
  auto made = blank_tables(experiment, kept, suite_size);
  Claims claims{experiment.published};
  std::vector<std::string> answer;
  for (const auto& family : families) {
    std::vector<const GuidedRun*> runs;
    for (const auto& run : all_runs) {
      if (run.family == &family) runs.push_back(&run);
    }
    const auto first_of = [&](std::size_t member, bool is_test) {
      return *std::ranges::find_if(runs, [&](const GuidedRun* run) {
        return run->member == member && run->is_test == is_test;
      });
    };
    const bool sweep_is_test = !family.is_weighted();
    for (const auto* run : runs) {
      if (run->is_test == sweep_is_test && (sweep_is_test || run->matches == 0))
        made.sweep.add(sweep_row(*run, *first_of(GuideFamily::kUnguided, sweep_is_test)));
    }

    const GuideTests tests{family, all_runs, /*at_equal_steps=*/false};
    const auto& unguided = *tests.unguided;
    const auto guides = test_guides(tests);
    made.add_tested(unguided, {});
    for (const auto& guide : guides) made.add_tested(*guide.run, guide);
    for (const auto& [run, placebo] : tests.guides) {
      if (!family.is_weighted() && run->arm().method.guide->always_grows) {
        made.effects.notes.push_back(
            fmt::format("{} grows with every input, so with it {} keeps every mutant. That row "
                        "shows only the cost of doing so.",
                        run->guide(), family.name));
      }
    }
    answer.push_back(in_words(unguided, guides));
    claim_owed_to_search(unguided, guides, claims);
    claim_harms_of_nc(family, runs, claims);
  }
  std::vector tables{made.sweep, made.effects, guide_outcomes(families, all_runs, answer),
                     made.gains, made.suites,  made.tests,
                     made.trials};
  if (kept.table.rows() > 0) tables.push_back(kept.table);
  tables = claims.after(std::move(tables));
  tables.push_back(answer_table(answer));
  return tables;
}

}  // namespace dxrun
