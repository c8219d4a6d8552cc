#include "study/replay.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "config/arms.hpp"
#include "config/toml.hpp"
#include "engine/workshop.hpp"
#include "model/entry.hpp"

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
    problems.attempt([&] {
      models.push_back(
          std::make_shared<const Model>(restore_model(listed, result.space(), weights)));
    });
  }
  problems.throw_if_any();
  return models;
}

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
    by_arm[arm.name] = oracles().make(root.table("oracle"), {}, {});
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
  Workshop workshop{choose_backend(backend_request, models)};
  ReplayReport report;
  std::size_t trial = 0;
  std::vector<Finding> batch;
  std::vector<std::size_t> seed_rows;  // of the batch
  std::vector<Scores> scores;
  const auto flush = [&] {
    if (batch.empty()) return;
    if (trial >= judges.size()) throw InputError{"/findings does not fit /trials"};
    const auto& [voters, oracle] = judges[trial];
    auto& evaluator = workshop.scheduler(voters).evaluator();
    std::vector<std::vector<Scores>> of_seeds(batch.size());
    evaluate_all(
        evaluator, voters, oracle->compares_models() ? 0 : batch.size(),
        [&](std::size_t i, std::span<float> input) {
          std::ranges::copy(result.seed(seed_rows[i]), input.begin());
        },
        [&](std::size_t i, const Reader& reader) { reader.scores(of_seeds[i]); });
    evaluate_all(
        evaluator, voters, batch.size(),
        [&](std::size_t i, std::span<float> input) {
          std::ranges::copy(batch[i].input, input.begin());
        },
        [&](std::size_t i, const Reader& reader) {
          reader.scores(scores);
          if (oracle->judge(scores, of_seeds[i]).fires) return;
          report.failures.push_back(
              fmt::format("trial {}, seed {}, step {}: the oracle does not fire", trial,
                          batch[i].seed, batch[i].step));
        });
    report.replayed += batch.size();
    batch.clear();
    seed_rows.clear();
  };
  const auto all_seed_rows = result.table("/findings").integers("seed_row");
  std::size_t row = 0;
  result.for_each_finding([&](std::size_t of, Finding&& finding) {
    if (of != trial || batch.size() == kBatch) flush();
    trial = of;
    const std::size_t seed_row = all_seed_rows.at(row++);
    if (!finding.confirmed) return;
    batch.push_back(std::move(finding));
    seed_rows.push_back(seed_row);
  });
  flush();
  return report;
}

}  // namespace dxrun
