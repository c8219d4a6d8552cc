#include "base/build.hpp"
#include "base/sha256.hpp"
#include "engine/recording/recording.hpp"
#include "engine/trial_log.hpp"
#include "parallel/serialize.hpp"
#include "store/journal.hpp"

namespace dxrun {
namespace {

struct PlannedTrial {
  std::string arm;
  int repetition = 0;
  std::uint64_t seeds = 0;
  std::string models;  // a hash of theirs
};

}  // namespace

Bytes plan_of(std::span<const TrialResult> stage) {
  std::vector<PlannedTrial> plan;
  for (const auto& result : stage) {
    Sha256 models;
    for (const auto& model : result.trial.models) models.add(model->sha256);
    plan.push_back(
        {result.trial.arm, result.trial.repetition, result.trial.seeds->size(), models.hex()});
  }
  return pack(plan);
}

Table unfinished_trials(const fs::path& journal) {
  std::vector<PlannedTrial> plan;
  std::vector<Tally> tallies;
  Table table{
      "trials",
      "UNFINISHED RUN: what its journal holds so far",
      {"The command that started it goes on from here. The study's tables come at the end."}};
  Journal::read_all(journal, [&](Journal::Kind kind, const Bytes& payload) {
    if (kind == Journal::Kind::kIdentity &&
        payload.find(Identity{}.add("build", build().source_hash).text) == Bytes::npos) {
      throw InputError{
          "{} is an unfinished run of another build or version, which alone can read it",
          journal.string()};
    }
    if (kind == Journal::Kind::kNote && !payload.empty())
      table.notes.insert(table.notes.begin(), payload);
    if (kind == Journal::Kind::kPlan) {
      std::ranges::move(unpack<std::vector<PlannedTrial>>(payload), std::back_inserter(plan));
      tallies.resize(plan.size());
    }
    if (kind != Journal::Kind::kRound) return;
    for (const auto& logged : unpack<std::vector<LoggedUpdate>>(payload))
      tallies.at(logged.update.trial) = logged.update.tally;
  });
  for (std::size_t trial = 0; trial < plan.size(); ++trial) {
    const auto& tally = tallies[trial];
    table.add({{"arm", plan[trial].arm},
               {"repetition", plan[trial].repetition},
               {"seeds", tally.seeds},
               {"seeds_on_offer", plan[trial].seeds},
               {"already_differ", tally.already_differ},
               {"found", tally.found},
               {"confirmed", tally.confirmed},
               {"steps", tally.steps}});
  }
  if (plan.empty()) table.notes.emplace_back("No search has begun.");
  return table;
}

}  // namespace dxrun
