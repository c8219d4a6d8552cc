#include "study/criteria/correlations.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "study/criteria/faults.hpp"

namespace dxrun {
namespace {

// What is constant on some halves has no correlation there.
Sample with_zeros_for_gaps(Sample sample) {
  if (!without_gaps(sample).empty())
    std::ranges::replace_if(sample, [](double value) { return std::isnan(value); }, 0);
  return sample;
}

Row correlation_columns(const std::string& name, const Sample& estimates) {
  const auto [low, high] = half_sample_interval(estimates);
  return with_interval(name, mean(estimates), {std::max(low, -1.0), std::min(high, 1.0)});
}

// Two classes have only two pairs, which nearly every suite has both of.
std::string finest_outcome(const auto& columns, const Model& model) {
  for (const std::string name : {kFaultClusters, kClassPairs, kErrors}) {
    if (contains(columns, name, [](const auto& one) { return one.column->name; }) &&
        (name != kClassPairs || classes_in(model) > 2))
      return name;
  }
  return kMutationScore;
}

bool is_control(const std::string& measure) {
  return contains(std::array{kDoubt, kDoubtBuckets, kPlacebo, kDistinctInputs, kDiversity},
                  measure);
}

}  // namespace

Correlations::Correlations(const RandomSuites& suites, const Published& published,
                           const std::string& tested)
    : suites_{suites},
      table_{"adequacy",
             "Spearman's rho between a suite's measure and its outcome",
             {fmt::format("Mean over {} random halves of the inputs, with {} random suites from "
                          "each. The 95% intervals follow from the halves' scatter.",
                          suites.halves, suites.count),
              "partial: with the suite's doubt held fixed; beyond_errors: with its errors too. A "
              "gap means that a score was the same for all suites, or does not exist."}},
      means_{"suite_means", "The mean score of a suite"},
      leads_{tested, half_sample_interval},
      claims_{published} {}

Correlations::Estimates Correlations::correlate(const Ranked& measure, const Ranked& outcome,
                                                const Ranked& doubt, const Ranked* errors) {
  Estimates found{measure.column->name};
  for (std::size_t half = 0; half < doubt.by_half.size(); ++half) {
    if (doubt.by_half[half].empty()) continue;  // the half had too few inputs
    const auto rho = [&](const Ranked& a, const Ranked& b) {
      return spearman_of_ranks(a.by_half[half], b.by_half[half]);
    };
    const auto partial = [&](const Ranked& a, const Ranked& b) {
      return partial_correlation(rho(a, b), rho(a, doubt), rho(b, doubt));
    };
    found.rho.push_back(rho(measure, outcome));
    found.partial.push_back(partial(measure, outcome));
    if (errors == nullptr || outcome.column->name.starts_with(kErrors)) continue;
    found.beyond_errors.push_back(partial_correlation(
        found.partial.back(), partial(measure, *errors), partial(outcome, *errors)));
  }
  for (auto* sample : {&found.rho, &found.partial, &found.beyond_errors})
    *sample = with_zeros_for_gaps(*sample);
  return found;
}

void Correlations::add(const Arm& arm, const Row& arm_label, const Model& model, std::size_t pool,
                       std::span<const SuiteScores> columns) {
  const auto subject = subject_name(model.name, arm_label);
  table_.notes.push_back(fmt::format("The suites of {} are drawn from {} inputs.", subject, pool));
  for (std::size_t size = 0; size < suites_.sizes.size(); ++size) {
    const auto inputs = suites_.sizes[size];
    if (pool < RandomSuites::least_pool(inputs)) {
      table_.notes.back() +=
          fmt::format(" Size {} needs {}.", inputs, RandomSuites::least_pool(inputs));
      if (size > 0) continue;
    }
    for (std::size_t draw = 0; draw < kSuiteDraws.size(); ++draw) {
      const auto label =
          arm_label +
          Row{{"model", model.name}, {"size", inputs}, {"suites", kSuiteDraws.at(draw)}};
      auto means = label;
      std::vector<Ranked> ranked;
      for (const auto& column : columns) {
        if (column.draw != static_cast<SuiteDraw>(draw)) continue;
        auto& own = ranked.emplace_back(Ranked{&column});
        Sample by_half;
        for (std::size_t half = 0; half < suites_.halves; ++half) {
          const auto scores = suites_.group(column.values, size, half);
          own.by_half.push_back(spearman_ranks(scores));
          by_half.push_back(mean(scores));
        }
        if (column.is_outcome || column.name == kDoubt)
          means.emplace_back(column.name, mean(by_half));
        if (column.name == kDiversity && draw == 0 && std::isnan(mean(by_half)) &&
            pool >= RandomSuites::least_pool(inputs)) {
          table_.notes.back() += fmt::format(
              " At size {}, geometric diversity needs wider study.diversity_layers.", inputs);
        }
      }
      if (ranked.empty()) continue;
      means_.add(means);
      compare(
          {arm, label, fmt::format("{}, {} suites of {}", subject, kSuiteDraws.at(draw), inputs),
           size == 0 ? finest_outcome(ranked, model) : ""},
          ranked);
    }
  }
}

void Correlations::compare(const Comparison& comparison, std::span<const Ranked> columns) {
  const auto named = [&](std::string_view name) {
    const auto found =
        std::ranges::find(columns, name, [](const Ranked& one) { return one.column->name; });
    return found != columns.end() ? &*found : nullptr;
  };
  for (const auto& outcome : columns) {
    if (!outcome.column->is_outcome) continue;
    const Row against{{"against", outcome.column->name}};
    std::vector<Estimates> estimates;
    for (const auto& measure : columns) {
      if (measure.column->is_outcome) continue;
      const auto& own =
          estimates.emplace_back(correlate(measure, outcome, *named(kDoubt), named(kErrors)));
      table_.add(comparison.label + Row{{"measure", own.measure}} + against +
                 correlation_columns("rho", own.rho) + correlation_columns("partial", own.partial) +
                 correlation_columns("beyond_errors", own.beyond_errors));
    }
    leads_.add(comparison.label + against, to_vector(estimates, [](const Estimates& one) {
                 return Contender{one.measure, one.rho};
               }));
    judge(comparison, *outcome.column, estimates);
  }
}

void Correlations::judge(const Comparison& comparison, const SuiteScores& outcome,
                         std::span<const Estimates> all) {
  const auto& subject = comparison.subject;
  const bool in_words = comparison.outcome_in_words == outcome.name;
  const auto& doubt = *std::ranges::find(all, kDoubt, &Estimates::measure);
  const auto& diversity = *std::ranges::find(all, kDiversity, &Estimates::measure);
  auto words = outcome.name;
  std::ranges::replace(words, '_', ' ');
  const Estimates* best = nullptr;
  const Estimates* best_coverage = nullptr;  // the claims below are not about sums of scores
  std::vector<std::string> better;
  for (const auto& one : all) {
    if (&one == &doubt || std::isnan(mean(one.rho))) continue;
    if (half_sample_interval(differences(one.rho, doubt.rho)).low > 0)
      better.push_back(one.measure);
    const auto beats = [&](const Estimates* other) {
      return other == nullptr || mean(one.rho) > mean(other->rho);
    };
    if (beats(best)) best = &one;
    if (!is_control(one.measure) && !one.measure.ends_with(kSummed) &&
        is_coverage(comparison.arm, one.measure) && beats(best_coverage))
      best_coverage = &one;
  }
  if (in_words) {
    sentences_.push_back(
        best == nullptr
            ? fmt::format("On {}, nothing can be said about the {}.", subject, words)
            : fmt::format("On {}, doubt tracks the {} with a rho of {:.2f}, and the best of the "
                          "others, {}, with {:.2f}. {}",
                          subject, words, mean(doubt.rho), best->measure, mean(best->rho),
                          better.empty() ? "Nothing is shown to beat doubt."
                                         : "Better than doubt: " + listed(better) + "."));
  }
  if (best_coverage == nullptr || outcome.draw != SuiteDraw::kRandom) return;

  // On Aghababaeyan et al.'s 60 suites, a rho counts from here on.
  constexpr double kTracks = 0.255;
  const auto& rho = best_coverage->rho;
  const auto effect = "that of the best criterion, " + best_coverage->measure;
  const auto test = [&](Claim claim) {
    claim.bounds = half_sample_interval(claim.effects);
    claims_.add(comparison.arm, std::move(claim));
  };
  if (outcome.name == kErrors) {
    test({"Li et al.: coverage does not track the errors of natural suites", subject,
          fmt::format("a rho of {} less {}", kTracks, effect),
          differences(Sample(rho.size(), kTracks), rho)});
  } else if (outcome.name == kFaultClusters && !std::isnan(mean(diversity.rho))) {
    // Their features are those of a network that was trained on ImageNet.
    test({.text = "Aghababaeyan et al.: diversity tracks faults better than coverage",
          .subject = subject,
          .effect = "its rho, on the model's own features, less " + effect,
          .effects = differences(diversity.rho, rho),
          .comparable = false});
  }
}

std::vector<Table> Correlations::tables(const std::string& note_on_mutants,
                                        std::vector<Table> further) const {
  std::vector tables{table_, means_};
  const auto panels = columns_up_to(table_, "suites");
  tables[0].hints = {{"keys", columns_up_to(table_, "against")},
                     {"panels", panels},
                     {"across", "against"},
                     {"best", "rho\npartial\nbeyond_errors"}};
  tables[1].hints = {{"keys", panels}};
  tables[1].notes.push_back(note_on_mutants);
  auto sentences = sentences_;
  leads_.report(tables, sentences);
  tables = claims_.after(std::move(tables), "the inputs");
  std::ranges::copy_if(further, std::back_inserter(tables), &Table::rows);
  tables.push_back(answer_table(sentences));
  return tables;
}

}  // namespace dxrun
