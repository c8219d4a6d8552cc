#include "study/outcomes/quantities.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "study/arms/arm_results.hpp"
#include "study/criteria/controls.hpp"

namespace dxrun {
namespace {

using View = const TrialView&;

double read_field(View view, auto Tally::* field) { return view.result.tally.*field; }
double read_field(View view, double Yield::* field) { return view.result.yield.*field; }
double read_field(View view, std::uint64_t (Tally::*count)() const) {
  return static_cast<double>((view.result.tally.*count)());
}

auto field(auto member) {
  return [=](View view) { return read_field(view, member); };
}

auto quotient(auto above, auto below, double scale = 1) {
  return [=](View view) { return scale * ratio(read_field(view, above), read_field(view, below)); };
}

auto percent_of_open(double Yield::* seeds) { return quotient(seeds, &Tally::open_seeds, 100); }

auto if_found(auto effort) {
  return
      [=](View view) { return view.result.tally.found > 0 ? read_field(view, effort) : kNoValue; };
}

bool reached_goal(const TrialResult& result) {
  return result.guide_reached(result.trial.budget.coverage.value_or(1));
}

auto if_reached(auto effort) {
  return [=](View view) { return reached_goal(view.result) ? read_field(view, effort) : kNoValue; };
}

auto covered_by(SuiteKind suite) {
  return [=](View view) { return coverage_of(view.result, view.measure, suite, view.model); };
}

// The model that the arm's generator aims at, provided that its guide is its only measure.
std::optional<std::size_t> guided_target(const Arm& arm) {
  const auto* target = arm.settings.find_path("generator.target");
  if (arm.measures.size() != 1 || arm.measures[0].setup.criterion != arm.method.guide.criterion ||
      target == nullptr || target->as<std::int64_t>() == nullptr)
    return std::nullopt;
  return arm.models.size() == 1 ? 0 : *target->as<std::int64_t>();
}

// The guide knows of inputs that are no findings, and the measure of seeds that gave none.
double newly_covered(View view) {
  const auto model = guided_target(*view.arm).value_or(0);
  const auto& measured = view.result.coverage[model].front().covered;
  return std::max(view.result.guided[model].covered, measured[kBoth]) - measured[kSeeds];
}

Numbers count_faults(Engine& engine, const TrialResult& result, FindingStream& findings) {
  const auto& trial = result.trial;
  std::set<std::tuple<std::size_t, int, int>> faults;
  std::vector<Scores> of_seed;
  std::vector<Scores> of_finding;
  std::vector<int> labels;  // of the findings' seeds
  Finding finding;
  evaluate_all(
      engine.batchers().batcher(trial.models).evaluator(), trial.models, 2 * result.tally.confirmed,
      [&](std::size_t i, std::span<float> input) {
        if (i % 2 == 1) return trial.method.space.decode(finding.input, input);
        finding = findings.take();
        while (finding.step == 0 || !finding.confirmed) finding = findings.take();
        trial.data->read(finding.seed, input);
        labels.push_back(trial.data->label(finding.seed));
      },
      [&](std::size_t i, const Reader& reader) {
        reader.scores(i % 2 == 0 ? of_seed : of_finding);
        for (std::size_t model = 0; i % 2 == 1 && model < of_seed.size(); ++model) {
          const int from = predicted_class(of_seed[model]);
          const int to = predicted_class(of_finding[model]);
          const bool is_spared = !trial.method.counts_corrections && to == labels[i / 2];
          if (from != to && !is_spared) faults.emplace(model, from, to);
        }
      });
  return {static_cast<double>(faults.size())};
}

Cell odd_one_out(std::span<const TrialResult> trials) {
  Sample counts(trials.front().trial.models.size());
  std::uint64_t confirmed = 0;
  for (const auto& result : trials) {
    std::ranges::transform(counts, result.yield.odd_one_out, counts.begin(), std::plus{});
    confirmed += result.tally.confirmed;
  }
  const auto most = std::ranges::max_element(counts);
  if (*most == 0) return "";
  return fmt::format("{} ({:.0f}%)", trials.front().trial.models[most - counts.begin()]->name,
                     100 * ratio(*most, confirmed));
}

Cell count_without_findings(std::span<const TrialResult> trials) {
  return std::ranges::count(trials, 0U, [](const auto& result) { return result.tally.found; });
}

Cell how_often_reached(std::span<const TrialResult> trials) {
  const auto count = std::ranges::count_if(trials, reached_goal);
  return count == 0 ? "not reached" : fmt::format("reached in {} of {}", count, trials.size());
}

bool has_classes(const Arm& /*arm*/, const Trial& trial) {
  return trial.models.front()->graph.output().has_classes();
}

Quantity cost(std::string name, std::string meaning, std::function<double(View)> value) {
  return {std::move(name), std::move(meaning), std::move(value), {}, Quantity::Kind::kCost};
}

std::vector<Quantity> make_quantities() {
  using enum Quantity::Kind;
  using A = const Arm&;
  using T = const Trial&;
  const Need classes{"models", "models of classes", has_classes};
  const Need labels{"seeds.split", "labels of classes", [](A arm, T trial) {
                      return has_classes(arm, trial) && trial.data->labelled();
                    }};
  const Need voters{"models", "three models", [](A arm, T) { return arm.models.size() > 2; }};
  const Need inputs{"keep_inputs", "the inputs",
                    [](A, T trial) { return trial.method.keeps_inputs; }};
  const Need images{"keep_inputs", "inputs that are images", [](A, T trial) {
                      return trial.method.keeps_inputs &&
                             trial.method.space.kind == InputKind::kImage;
                    }};
  const Need validity{"validity.name", "a validity score",
                      [](A arm, T) { return arm.method.validity != nullptr; }};
  const Need chosen{"oracle.class", "a class",
                    [](A arm, T) { return arm.method.oracle->chosen_class().has_value(); }};
  const Need measure{"measure", "a measure", [](A arm, T) { return !arm.measures.empty(); }};
  const Need guide{"guide.name", "a guide", [](A arm, T) { return bool{arm.method.guide}; }};
  const Need target{"measure", "a guide that is its only measure, and one target",
                    [](A arm, T) { return guided_target(arm).has_value(); }};
  const Need goal{"budget.coverage", "a goal, as in budget.coverage = 1.0",
                  [](A arm, T) { return arm.budget.coverage.has_value(); }};
  const Quantity faults{
      "faults", "distinct (model, its class for the seed, its class for a confirmed finding)",
      nullptr, classes};
  return {
      {"seeds", "the seeds that were searched", field(&Tally::seeds)},
      {"already_differ", "seeds on which the oracle fired before any change; they give no finding",
       field(&Tally::already_differ)},
      {"of_chosen_class", "seeds that have the oracle's class already",
       field(&Tally::of_chosen_class), chosen},
      {"set_aside", "seeds that were not searched, since a model had them wrong",
       field(&Tally::set_aside), labels},
      {"open_seeds", "seeds on which the oracle did not fire at first, but could",
       field(&Tally::open_seeds)},
      {"seeds_found", "open seeds with a finding, confirmed or not", field(&Yield::seeds_found)},
      {"seeds_broken", "seeds on which the oracle did not fire at first, with a confirmed finding",
       field(&Yield::seeds_broken)},
      {"yield", "percent of the open seeds with a finding, confirmed or not",
       percent_of_open(&Yield::seeds_found)},
      {"broken", "percent of the open seeds with a confirmed finding",
       percent_of_open(&Yield::seeds_broken)},
      {"broken_validly", "percent of the open seeds with a valid finding",
       percent_of_open(&Yield::seeds_broken_validly), validity},
      {"found", "changed inputs on which the oracle fired", field(&Tally::found)},
      {"confirmed", "findings that still fire once rounded, clipped and saved, legible or not",
       field(&Tally::confirmed)},
      {"findings", "the confirmed findings", field(&Tally::confirmed)},
      {"valid", "confirmed findings that the validity score accepts", field(&Tally::valid),
       validity},
      {"distinct", "different inputs among the confirmed findings", field(&Yield::distinct),
       inputs},
      {"blank",
       "images of one value throughout on which the oracle fired; they are findings only in "
       "released mode, or with findings.blank",
       [](View v) { return v.result.yield.blank + read_field(v, &Tally::blank); }, images},
      {"already_wrong", "findings from seeds that a model had wrong before any change",
       field(&Tally::already_wrong), labels},
      {"inputs", "the seeds and findings together",
       [](View v) { return v.result.tally.seeds + v.result.tally.found; }},
      {"queued", "mutants that joined the corpus, or DLFuzz's queue", field(&Tally::queued)},
      from_scan(count_faults, {faults}).front(),
      {"balance", "how evenly the broken seeds spread over the classes, from 0 to 1",
       [](View v) {
         return v.result.yield.label_entropy / std::log(classes_in(*v.result.trial.models.front()));
       },
       classes},
      cost("l1", "mean L1 distance of a confirmed finding from its seed", field(&Yield::l1)),
      cost("l2", "mean L2 distance of a confirmed finding from its seed", field(&Yield::l2)),
      cost("found_l1", "mean L1 distance of a finding, confirmed or not, from its seed",
           quotient(&Tally::l1, &Tally::found)),
      cost("relative_l2", "mean L2 distance of a finding, confirmed or not, over its seed's norm",
           field(&Yield::relative_l2)),
      {"coverage", "percent covered by the seeds and findings, or a count where there is no total",
       covered_by(kBoth), measure, kByMeasure},
      {"seed_coverage", "percent covered by the seeds alone, or a count where there is no total",
       covered_by(kSeeds), measure, kByMeasure},
      {"gain", "points of coverage that the findings add to their seeds'",
       [](View v) { return covered_by(kBoth)(v) - covered_by(kSeeds)(v); }, measure, kByMeasure},
      {"equal",
       "coverage by the first suite_size confirmed findings alone; a trial with fewer has none",
       covered_by(kEqual), measure, kByMeasure},
      {"coverage_gain",
       "points of the first measure over the baseline arm's, in the models that both have",
       [](View v) {
         return v.baseline != nullptr ? coverage_gain(v.result, *v.baseline) : kNoValue;
       },
       measure},
      {"guide_coverage",
       "percent of the guide's items, or its count, by all that the search kept, as it saw it",
       [](View v) { return percent_guided(v.result); }, guide},
      {"newly_covered", "items of the target model that the search covers and its seeds do not",
       newly_covered, target},
      cost("steps", "inputs that the search asked the models about", field(&Tally::steps)),
      cost("passes", "passes of one model on one input, forward or backward",
           field(&Tally::passes)),
      cost("seconds", "the searches' CPU time, with their share of each batch's",
           field(&Tally::seconds)),
      cost("passes_per_seed", "passes for each seed", quotient(&Tally::passes, &Tally::seeds)),
      cost("steps_per_finding", "steps for each confirmed finding",
           quotient(&Tally::steps, &Tally::confirmed)),
      cost("seconds_per_finding", "seconds for each confirmed finding",
           quotient(&Tally::seconds, &Tally::confirmed)),
      {"per_1000_steps", "findings, confirmed or not, in 1,000 steps",
       quotient(&Tally::found, &Tally::steps, 1000)},
      cost("steps_to_first",
           "steps over the seeds in order until the first finding, if there is one",
           if_found(&Tally::steps_to_first)),
      cost("seconds_to_first",
           "seconds over the seeds in order until the first finding, if there is one",
           if_found(&Tally::seconds_to_first)),
      {"reached", "100 if every model reached budget.coverage, and else 0",
       [](View v) { return reached_goal(v.result) ? 100 : 0; }, goal},
      {"seeds_to_goal", "seeds until every model reached budget.coverage, if it did",
       if_reached(&Tally::seeds), goal, kCost},
      {"steps_to_goal", "steps until every model reached budget.coverage, if it did",
       if_reached(&Tally::steps), goal, kCost},
      {"seconds_to_goal", "seconds until every model reached budget.coverage, if it did",
       if_reached(&Tally::seconds), goal, kCost},
      {.name = "outcome",
       .meaning = "the repetitions that reached budget.coverage",
       .need = goal,
       .summary = how_often_reached},
      {.name = "none_found",
       .meaning = "the repetitions without a finding",
       .summary = count_without_findings},
      {.name = "odd_one_out",
       .meaning =
           "the model that most often differed alone, and on what share of the confirmed findings",
       .need = voters,
       .summary = odd_one_out},
  };
}

}  // namespace

const std::vector<Quantity>& quantities() {
  static const auto kQuantities = make_quantities();
  return kQuantities;
}

std::vector<Quantity> from_scan(Scan scan, std::vector<Quantity> all) {
  const auto shared = std::make_shared<const Scan>(std::move(scan));
  for (std::size_t place = 0; auto& quantity : all) {
    quantity.scan = shared;
    quantity.value = [place = place++](View view) { return view.scanned[place + view.measure]; };
  }
  return all;
}

}  // namespace dxrun
