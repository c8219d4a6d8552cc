#include "study/criteria/correlations.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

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

}  // namespace

Correlations::Correlations(const RandomSuites& suites, const Published& published)
    : suites_{suites},
      table_{"adequacy",
             "Spearman's rho between a suite's measure and its outcome",
             {fmt::format("Mean over {} random halves of the inputs, with {} random suites from "
                          "each. The 95% intervals follow from the halves' scatter.",
                          suites.halves, suites.count),
              "partial: with the suite's doubt held fixed. A gap means that a score was the same "
              "for all suites, or does not exist."}},
      means_{"suite_means", "The mean score of a random suite"},
      claims_{published} {}

Correlations::Estimates Correlations::correlate(const SuiteScores& measure,
                                                const SuiteScores& outcome,
                                                const SuiteScores& doubt, std::size_t size) const {
  Sample rho;
  Sample partial;
  for (std::size_t half = 0; half < suites_.halves; ++half) {
    const auto x = suites_.group(measure.values, size, half);
    const auto y = suites_.group(outcome.values, size, half);
    const auto z = suites_.group(doubt.values, size, half);
    if (without_gaps(z).empty()) continue;  // the half had too few inputs
    rho.push_back(spearman(x, y));
    partial.push_back(partial_correlation(rho.back(), spearman(x, z), spearman(y, z)));
  }
  return {measure.name, with_zeros_for_gaps(rho), with_zeros_for_gaps(partial)};
}

void Correlations::add(const Arm& arm, const Row& arm_label, const std::string& model,
                       std::size_t pool, std::span<const SuiteScores> columns) {
  const auto subject = subject_name(model, arm_label);
  const auto& doubt = *std::ranges::find(columns, kDoubt, &SuiteScores::name);
  table_.notes.push_back(fmt::format("The suites of {} are drawn from {} inputs.", subject, pool));
  for (std::size_t size = 0; size < suites_.sizes.size(); ++size) {
    const auto inputs = suites_.sizes[size];
    const auto label = arm_label + Row{{"model", model}, {"size", inputs}};
    const bool fits = pool >= RandomSuites::least_pool(inputs);
    if (!fits) {
      table_.notes.back() +=
          fmt::format(" Size {} needs {}.", inputs, RandomSuites::least_pool(inputs));
      if (size > 0) continue;
    }
    auto means = label;
    for (const auto& outcome : columns) {
      if (!outcome.is_outcome && &outcome != &doubt) continue;
      const auto all = std::span{outcome.values}.subspan(size * suites_.halves * suites_.count,
                                                         suites_.halves * suites_.count);
      means.emplace_back(outcome.name, mean({all.begin(), all.end()}));
      if (!outcome.is_outcome) continue;
      std::vector<Estimates> estimates;
      for (const auto& measure : columns) {
        if (measure.is_outcome) continue;
        const auto& own = estimates.emplace_back(correlate(measure, outcome, doubt, size));
        table_.add(label + Row{{"measure", measure.name}, {"against", outcome.name}} +
                   correlation_columns("rho", own.rho) +
                   correlation_columns("partial", own.partial));
        if (measure.name == kDiversity && fits && &outcome == &columns.back() &&
            std::isnan(mean(own.rho))) {
          table_.notes.back() += fmt::format(
              " At size {}, geometric diversity needs wider study.diversity_layers.", inputs);
        }
      }
      judge(arm, fmt::format("{}, suites of {}", subject, inputs), outcome.name, estimates,
            size == 0);
    }
    means_.add(means);
  }
}

void Correlations::judge(const Arm& arm, const std::string& subject, const std::string& outcome,
                         std::span<const Estimates> all, bool in_words) {
  const auto& doubt = *std::ranges::find(all, kDoubt, &Estimates::measure);
  const auto& diversity = *std::ranges::find(all, kDiversity, &Estimates::measure);
  auto words = outcome;
  std::ranges::replace(words, '_', ' ');
  const Estimates* best = nullptr;
  std::vector<std::string> better;
  std::vector<std::string> adding;
  for (const auto& one : all) {
    if (&one == &doubt || one.measure == kPlacebo || std::isnan(mean(one.rho))) continue;
    if (half_sample_interval(differences(one.rho, doubt.rho)).low > 0)
      better.push_back(one.measure);
    if (half_sample_interval(one.partial).low > 0) adding.push_back(one.measure);
    if (&one != &diversity && (best == nullptr || mean(one.rho) > mean(best->rho))) best = &one;
  }
  if (best == nullptr) {
    if (in_words)
      sentences_.push_back(fmt::format("On {}, nothing can be said about the {}.", subject, words));
    return;
  }
  if (in_words) {
    sentences_.push_back(fmt::format(
        "On {}, doubt tracks the {} with a rho of {:.2f}, and the best criterion, {}, with {:.2f}. "
        "{} With doubt held fixed, {}.",
        subject, words, mean(doubt.rho), best->measure, mean(best->rho),
        better.empty() ? "Nothing is shown to beat doubt."
                       : "Better than doubt: " + listed(better) + ".",
        adding.empty() ? "no correlation is shown" : "some is left for " + listed(adding)));
  }

  // On Aghababaeyan et al.'s 60 suites, a rho counts from here on.
  constexpr double kTracks = 0.255;
  const auto effect = "that of the best criterion, " + best->measure;
  const auto test = [&](Claim claim) {
    claim.bounds = half_sample_interval(claim.effects);
    claims_.add(arm, std::move(claim));
  };
  if (outcome == "errors") {
    test({"Li et al.: coverage does not track the errors of natural suites", subject,
          fmt::format("a rho of {} less {}", kTracks, effect),
          differences(Sample(best->rho.size(), kTracks), best->rho)});
  } else if (outcome == "fault_clusters" && !std::isnan(mean(diversity.rho))) {
    // Their features are those of a network that was trained on ImageNet.
    test({.text = "Aghababaeyan et al.: diversity tracks faults better than coverage",
          .subject = subject,
          .effect = "its rho, on the model's own features, less " + effect,
          .effects = differences(diversity.rho, best->rho),
          .comparable = false});
  }
}

std::vector<Table> Correlations::tables() const {
  std::vector tables{table_, means_};
  const auto panels = columns_up_to(table_, "size");
  tables[0].hints = {{"keys", columns_up_to(table_, "against")},
                     {"panels", panels},
                     {"across", "against"},
                     {"best", "rho\npartial"}};
  tables[1].hints = {{"keys", panels}};
  return claims_.after(std::move(tables), "the inputs");
}

}  // namespace dxrun
