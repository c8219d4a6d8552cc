#include "study/replay.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/arms.hpp"
#include "config/toml.hpp"
#include "data/formats/numbers.hpp"
#include "experiment/moved_files.hpp"
#include "experiment/scorecard.hpp"
#include "model/entry.hpp"
#include "model/onnx/binding.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {
namespace {

Model listed_model(const Table& listing, std::size_t row) {
  const auto cell = [&](std::string_view column) { return listing.texts(column)[row]; };
  Model listed{cell("name"), cell("sha256"), cell("file"), cell("layers")};
  if (listing.find("definition") != nullptr) listed.definition = cell("definition");
  return listed;
}

Dataset stored_seeds(const ResultReader& result) {
  result.require_inputs();
  const auto listing = result.table("/seeds");
  Dataset seeds{result.space()};
  result.for_each_seed(
      [&](const Encoded& seed) { seeds.add(seed, listing.number("value", seeds.size())); });
  return seeds;
}

bool gives_probabilities(const std::shared_ptr<const Model>& model, const Dataset& seeds) {
  std::vector<Scores> all;
  std::vector<Scores> scores;
  evaluate_all(
      *choose_backend("auto", {model}).make_evaluator({model}), {model},
      std::min<std::size_t>(seeds.size(), 8),
      [&](std::size_t row, std::span<float> input) { seeds.read(row, input); },
      [&](std::size_t /*row*/, const Reader& reader) {
        reader.scores(scores);
        all.push_back(scores.front());
      });
  return !all.empty() && sum_to_one(all);
}

// How the old file was read says little of the new one, so that is inferred again.
std::shared_ptr<const Model> read_replacement(const ReplacementModel& replacement, const Model& old,
                                              const Dataset& seeds) {
  auto table = table_of(old);
  const auto* stated = table.find("output");
  const auto old_output = stated != nullptr ? *stated : Value{std::string{"logits"}};
  for (const auto* key : {"layers", "weights", "precision", "layout", "output", "output_name"})
    table.erase(key);
  table.put("file", Value{fs::absolute(replacement.file).string(), {"--against"}});
  const auto read = [&](const Value& output) {
    auto keys = table;
    keys.put("output", output);
    for (const auto& [key, value] : replacement.keys.entries()) keys.put(key, value);
    Problems problems;
    Options options{keys, "", problems};
    ModelEntry entry{options, old.name, seeds.space(), Catalogue{}};
    problems.throw_if_any();
    return std::make_shared<const Model>(std::move(entry.model));
  };
  auto model = read(Value{std::string{"auto"}});
  if (model->graph.regresses()) return stated != nullptr ? read(old_output) : model;
  return gives_probabilities(model, seeds) ? read(Value{std::string{"probabilities"}}) : model;
}

// Those that `replacement` replaces are not read, so their files may be gone.
Models stored_models(const ResultReader& result, const std::shared_ptr<const Model>& replacement) {
  const auto listing = result.table("/models");
  Problems problems;
  Models models;
  for (std::size_t row = 0; row < listing.rows(); ++row) {
    auto listed = listed_model(listing, row);
    if (replacement && listed.name == replacement->name) {
      models.push_back(replacement);
      continue;
    }
    const auto weights = listed.file.empty() ? result.weights(row) : std::vector<float>{};
    Problems refusals;
    const auto restores = [&](const std::string& place) {
      listed.file = place;
      return refusals.attempt([&] {
        models.push_back(
            std::make_shared<const Model>(restore_model(listed, result.space(), weights)));
      });
    };
    if (std::ranges::any_of(present_places(listing.texts("file")[row], result.path()), restores))
      continue;
    for (const auto& refusal : refusals.list()) problems.add(refusal);
  }
  problems.throw_if_any();
  return models;
}

// Puts stored findings before the oracle as a search would, and reports those that it fires on.
struct ReplayGenerator final : Generator {
  ReplayGenerator() { traits.handles_seed = true; }

  Routine search(Search& search) const override {
    if (!search.oracle().compares_models()) co_await search.evaluate(search.seed());
    const auto input = search.space().decode(findings[search.position()].input);
    co_await search.evaluate(input);
    if (search.verdict().fires) co_await search.report(1);
  }

  std::vector<Finding> findings;  // by position
};

struct TrialOracle {
  Models models;
  std::shared_ptr<const Oracle> oracle;
};

std::vector<TrialOracle> oracles_by_trial(const ResultReader& result, const Models& models,
                                          bool with_margin) {
  Problems problems;
  std::map<std::string, std::shared_ptr<const Oracle>> by_arm;
  for (const auto& arm :
       expand_arms(parse_toml(result.experiment(), "/experiment"), {}, {}, problems).arms) {
    auto document = arm.document;
    if (auto* oracle = document.find("oracle"); oracle != nullptr && !with_margin)
      oracle->erase("margin");
    Options root{document, "", problems};
    by_arm[arm.name] = oracles().make(root.table("oracle"), {}, {}, {result.space()});
  }
  problems.throw_if_any();
  const auto trials = result.table("/trials");
  std::vector<TrialOracle> by_trial;
  for (std::size_t trial = 0; trial < trials.rows(); ++trial) {
    auto& next = by_trial.emplace_back(TrialOracle{{}, by_arm[trials.texts("arm")[trial]]});
    if (!next.oracle) throw InputError{"/trials does not fit /experiment"};
    for (const auto row : model_rows(trials, trial, models.size()))
      next.models.push_back(models[row]);
  }
  return by_trial;
}

Model replaced_model(const ResultReader& result, const std::string& name) {
  const auto listing = result.table("/models");
  const auto& names = listing.texts("name");
  const auto found =
      name.empty() && !names.empty() ? names.end() - 1 : std::ranges::find(names, name);
  if (found == names.end())
    throw InputError{
        fmt::format("--replace {}: there is no such model; {}", name, suggest(name, names))};
  return listed_model(listing, found - names.begin());
}

void require_same_classes(const Models& models, const Model& replacement, const Dataset& seeds) {
  const auto outputs = [](const Model& model) {
    return static_cast<int>(model.graph[model.graph.answer()].shape.size());
  };
  const auto& names = seeds.space().classes;
  bool fits = !names || std::ssize(*names) == outputs(replacement);
  for (const auto& model : models) fits = fits && outputs(*model) == outputs(replacement);
  for (std::size_t row = 0; row < seeds.size() && !seeds.space().regression; ++row)
    fits = fits && seeds.label(row) < outputs(replacement);
  const auto stored =
      replacement.binding ? replacement.binding->classes : std::vector<std::string>{};
  const auto contradicts = [&](const std::vector<std::string>& others) {
    return !stored.empty() && !others.empty() && stored != others;
  };
  // Stored numbers say nothing about labels that are names.
  if ((names && !std::ranges::all_of(stored, is_number) && contradicts(*names)) ||
      std::ranges::any_of(models, [&](const auto& one) {
        return one->binding && contradicts(one->binding->classes);
      })) {
    throw InputError{replacement.file +
                     " names other classes than the result, or in another order"};
  }
  if (fits) return;
  throw InputError{fmt::format("{} gives {} scores, which does not fit the result's classes",
                               replacement.file, outputs(replacement))};
}

const Backend& backend_for(const ResultReader& result, const std::string& request,
                           const Models& models) {
  const Backend* own = nullptr;
  if (request == "auto")
    Problems{}.attempt([&] { own = &choose_backend(result.attribute("backend"), models); });
  return own != nullptr ? *own : choose_backend(request, models);
}

}  // namespace

ReplayReport replay_findings(const ResultReader& result, const std::string& backend_request,
                             const std::optional<ReplacementModel>& replacement) {
  constexpr std::size_t kBatch = 256;
  const auto seeds = stored_seeds(result);
  ReplayReport report;
  if (replacement)
    report.replacement =
        read_replacement(*replacement, replaced_model(result, replacement->replaces), seeds);
  const auto models = stored_models(result, report.replacement);
  if (replacement) require_same_classes(models, *report.replacement, seeds);
  const auto by_trial = oracles_by_trial(result, models, !replacement);
  BatcherCache batchers{backend_for(result, backend_request, models)};
  report.backend = batchers.backend().name();

  std::size_t trial = 0;
  std::vector<std::uint32_t> seed_rows;  // of the batch
  const auto generator = std::make_shared<ReplayGenerator>();
  const auto flush = [&] {
    auto& batch = generator->findings;
    if (batch.empty()) return;
    const Method method{
        .space = result.space(), .generator = generator, .oracle = by_trial[trial].oracle};
    std::vector<Task> tasks;
    for (const auto row : seed_rows)
      tasks.push_back({.method = &method, .data = &seeds, .seed = row, .position = tasks.size()});
    const auto replayed = std::span{report.findings}.last(batch.size());
    for (std::size_t i = 0;
         const auto& outcome : batchers.batcher(by_trial[trial].models).run(tasks)) {
      replayed[i].fires =
          !outcome.findings.empty() &&
          (replacement || outcome.findings.front().non_finite() == batch[i].non_finite());
      ++i;
    }
    batch.clear();
    seed_rows.clear();
  };
  const auto all_seed_rows = result.table("/findings").integers("seed_row");
  std::size_t row = 0;
  result.for_each_finding([&](std::size_t of, Finding&& finding) {
    if (of != trial || seed_rows.size() == kBatch) flush();
    trial = of;
    const std::size_t seed_row = all_seed_rows.at(row++);
    if (seed_row >= seeds.size()) throw InputError{"/findings does not fit /seeds"};
    if (trial >= by_trial.size()) throw InputError{"/findings does not fit /trials"};
    if (!finding.confirmed ||
        (replacement && std::ranges::count(by_trial[trial].models, report.replacement) == 0))
      return;
    report.findings.push_back({row - 1, trial, finding.seed, finding.step});
    generator->findings.push_back(std::move(finding));
    seed_rows.push_back(seed_row);
  });
  flush();
  return report;
}

}  // namespace dxrun
