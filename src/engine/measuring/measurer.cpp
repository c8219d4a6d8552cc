#include "engine/measuring/measurer.hpp"

#include <algorithm>
#include <bitset>

#include "engine/measuring/observing_evaluator.hpp"
#include "search/observe.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kMostKeptBytes = 8 << 20;
constexpr std::size_t kMostKeptLists = 256;

using Tallied = Measurer::Tallied;
using Suites = std::array<Tallied, kSuiteKinds>;

void count_in(Tallied& tallied, const Measure& measure, const Observation* seen) {
  if (seen == nullptr) {
    ++tallied.non_finite;
    return;
  }
  if (measure.setup->scores_inputs && seen->items.empty()) ++tallied.unscored;
  tallied.suite->add(*seen);
}

// The whole model, then its layers if they are wanted.
std::vector<Coverage> coverage_rows(std::size_t measure, std::size_t layers, const Suites& suites,
                                    std::size_t kinds) {
  std::vector<Coverage> rows(1 + layers);
  for (std::size_t kind = 0; kind < kSuiteKinds; ++kind) {
    const auto& [suite, non_finite, unscored] = suites[kind];
    auto scores = layers > 0 ? suite->by_layer() : std::vector<Score>{};
    scores.insert(scores.begin(), suite->score());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      rows[row].measure = measure;
      rows[row].layer = static_cast<std::int64_t>(row) - 1;
      rows[row].total = scores[row].total;
      rows[row].non_finite[kind] = non_finite;
      rows[row].unscored[kind] = unscored;
      if (kind < kinds) rows[row].covered[kind] = scores[row].covered;
    }
  }
  return rows;
}

}  // namespace

const std::vector<Tallied>& Measurer::of_seeds(const TrialResult& result, const Models& one,
                                               const std::vector<const ModelCoverage*>& blanks,
                                               FindingStream& job) {
  const auto& trial = result.trial;
  const auto seeds = std::span{*trial.seeds}.first(result.tally.seeds);
  const auto found = std::ranges::find_if(kept_, [&](const Kept& kept) {
    return kept.blanks == blanks && kept.data == trial.data.get() &&
           std::ranges::equal(kept.seeds, seeds);
  });
  if (found != kept_.end()) return found->suites;

  std::size_t lists = 0;
  std::size_t bytes = 0;
  kept_.remove_if([&](const Kept& kept) {
    bytes += kept.bytes;
    return ++lists >= kMostKeptLists || bytes > kMostKeptBytes;
  });
  Kept made{blanks, trial.data.get(), seeds};
  for (const auto* blank : blanks) made.suites.push_back({blank->suite->branch()});
  observe_inputs(
      *observing_evaluator(batchers_, one.front(), Recurs::kYes), one, blanks, seeds.size(),
      [&](std::size_t i, std::span<float> input) {
        job.serve();
        trial.data->read(seeds[i], input);
        return class_label(*one.front(), *trial.data, seeds[i]);
      },
      [&](std::size_t /*i*/, std::size_t m, const Observation* seen) {
        count_in(made.suites[m], trial.measuring.measures[m], seen);
      });
  for (const auto& tallied : made.suites) made.bytes += tallied.suite->bytes();
  return kept_.emplace_front(std::move(made)).suites;
}

std::vector<Coverage> Measurer::score(const TrialResult& result, std::size_t model,
                                      FindingStream& findings) {
  const auto& trial = result.trial;
  const Models one{trial.models[model]};
  std::vector<const ModelCoverage*> blanks;
  for (const auto& measure : trial.measuring.measures)
    blanks.push_back(&calibrations_.blank(measure.setup, one.front()));

  std::vector<Suites> suites;
  for (const auto& seeds : of_seeds(result, one, blanks, findings)) {
    const auto& blank = *blanks[suites.size()]->suite;
    auto& own = suites.emplace_back();
    own[kSeeds] = own[kBoth] = seeds;
    own[kBoth].suite = seeds.suite->branch();
    own[kFindings].suite = blank.branch();
    own[kEqual].suite = blank.branch();
  }

  std::size_t in_equal = 0;
  std::vector<std::bitset<kSuiteKinds>> suites_of;  // by finding
  // Without a search, each finding is one of the seeds.
  const auto recurs = trial.method.generator->traits.changes_seeds ? Recurs::kNo : Recurs::kYes;
  observe_inputs(
      *observing_evaluator(batchers_, one.front(), recurs), one, blanks, result.tally.findings(),
      [&](std::size_t /*i*/, std::span<float> input) {
        const auto finding = findings.take();
        trial.method.space.decode(finding.input, input);
        auto& is_in = suites_of.emplace_back();
        is_in[kFindings] = finding.confirmed || !trial.measuring.confirmed_only;
        is_in[kBoth] = is_in[kFindings] && finding.step > 0;  // at step 0 it is one of the seeds
        is_in[kEqual] =
            finding.step > 0 && finding.confirmed && in_equal < trial.measuring.equal_size;
        if (is_in[kEqual]) ++in_equal;
        return class_label(*one.front(), *trial.data, finding.seed);
      },
      [&](std::size_t i, std::size_t m, const Observation* seen) {
        for (const auto kind : {kFindings, kBoth, kEqual}) {
          if (suites_of[i][kind]) count_in(suites[m][kind], trial.measuring.measures[m], seen);
        }
      });

  const bool has_equal = in_equal > 0 && in_equal == trial.measuring.equal_size;
  std::vector<Coverage> coverage(blanks.size());
  for (std::size_t m = 0; m < blanks.size(); ++m) {
    const auto layers =
        trial.measuring.measures[m].by_layer ? blanks[m]->neurons->sources.size() : 0;
    const auto rows = coverage_rows(m, layers, suites[m], has_equal ? kSuiteKinds : kEqual);
    coverage[m] = rows.front();
    coverage.insert(coverage.end(), rows.begin() + 1, rows.end());
  }
  return coverage;
}

}  // namespace dxrun
