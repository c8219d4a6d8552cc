#include "study/replay.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "config/arms.hpp"
#include "config/toml.hpp"
#include "experiment/moved_files.hpp"
#include "model/entry.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {
namespace {

Models stored_models(const ResultReader& result) {
  const auto listing = result.table("/models");
  Problems problems;
  Models models;
  for (std::size_t row = 0; row < listing.rows(); ++row) {
    const auto cell = [&](std::string_view column) { return listing.texts(column)[row]; };
    Model listed{cell("name"), cell("sha256"), cell("file"), cell("layers")};
    if (listing.find("definition") != nullptr) listed.definition = cell("definition");
    const auto weights = listed.file.empty() ? result.weights(row) : std::vector<float>{};
    Problems refusals;
    const auto restores = [&](const std::string& place) {
      listed.file = place;
      return refusals.attempt([&] {
        models.push_back(
            std::make_shared<const Model>(restore_model(listed, result.space(), weights)));
      });
    };
    if (std::ranges::any_of(present_places(cell("file"), result.path()), restores)) continue;
    for (const auto& refusal : refusals.list()) problems.add(refusal);
  }
  problems.throw_if_any();
  return models;
}

// Puts stored findings before the oracle as a search would, and reports those that it fires on.
struct Retrial final : Generator {
  Routine search(Search& search) const override {
    if (!search.oracle().compares_models()) co_await search.evaluate(search.seed());
    const auto input = search.space().decode(findings[search.position()].input);
    co_await search.evaluate(input);
    if (search.verdict().fires) co_await search.report(1);
  }

  std::vector<Finding> findings;  // by position
};

struct Judges {
  Models models;
  std::shared_ptr<const Oracle> oracle;
};

std::vector<Judges> judges_by_trial(const ResultReader& result, const Models& models) {
  Problems problems;
  std::map<std::string, std::shared_ptr<const Oracle>> by_arm;
  for (const auto& arm :
       expand_arms(parse_toml(result.experiment(), "/experiment"), {}, {}, problems).arms) {
    Options root{arm.document, "", problems};
    by_arm[arm.name] = oracles().make(root.table("oracle"), {}, {}, {result.space()});
  }
  problems.throw_if_any();
  const auto trials = result.table("/trials");
  std::vector<Judges> judges;
  for (std::size_t trial = 0; trial < trials.rows(); ++trial) {
    auto& next = judges.emplace_back(Judges{{}, by_arm[trials.texts("arm")[trial]]});
    if (!next.oracle) throw InputError{"/trials does not fit /experiment"};
    for (const auto row : model_rows(trials, trial, models.size()))
      next.models.push_back(models[row]);
  }
  return judges;
}

}  // namespace

ReplayReport replay_findings(const ResultReader& result, const std::string& backend_request) {
  constexpr std::size_t kBatch = 256;
  const auto models = stored_models(result);
  const auto judges = judges_by_trial(result, models);
  BatcherCache batchers{choose_backend(backend_request, models)};
  result.require_inputs();
  const auto listing = result.table("/seeds");

  Dataset seeds{result.space()};
  result.for_each_seed(
      [&](const Encoded& seed) { seeds.add(seed, listing.number("value", seeds.size())); });

  ReplayReport report;
  std::size_t trial = 0;
  std::vector<std::uint32_t> seed_rows;  // of the batch
  const auto retrial = std::make_shared<Retrial>();
  const auto flush = [&] {
    auto& batch = retrial->findings;
    if (batch.empty()) return;
    if (trial >= judges.size()) throw InputError{"/findings does not fit /trials"};
    const Method method{
        .space = result.space(), .generator = retrial, .oracle = judges[trial].oracle};
    std::vector<Task> tasks;
    for (const auto row : seed_rows)
      tasks.push_back({.method = &method, .data = &seeds, .seed = row, .position = tasks.size()});
    for (std::size_t i = 0;
         const auto& outcome : batchers.batcher(judges[trial].models).run(tasks)) {
      const auto& finding = batch[i++];
      if (!outcome.findings.empty() &&
          outcome.findings.front().non_finite() == finding.non_finite())
        continue;
      report.failures.push_back(fmt::format("trial {}, seed {}, step {}: the oracle does not fire",
                                            trial, finding.seed, finding.step));
    }
    report.replayed += batch.size();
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
    if (!finding.confirmed) return;
    retrial->findings.push_back(std::move(finding));
    seed_rows.push_back(seed_row);
  });
  flush();
  return report;
}

}  // namespace dxrun
