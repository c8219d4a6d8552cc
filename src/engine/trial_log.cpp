#include "engine/trial_log.hpp"

#include <algorithm>

#include "base/ranges.hpp"
#include "parallel/serialize.hpp"

namespace dxrun {

PackedUpdate pack_update(TrialUpdate update, bool compress) {
  auto findings = to_records(std::exchange(update.findings, {}), compress);
  const auto additions = std::exchange(update.additions, {});
  const bool needed = !additions.empty() && update.state != TrialState::kFinished;
  return {std::move(update), std::move(findings), needed ? pack(additions) : ""};
}

void TrialLog::catch_up() {
  histories_.resize(results_.size());
  if (journal_ == nullptr) return;
  journal_->replay(Journal::Kind::kRound, [&](const Bytes& payload) {
    auto step = unpack<std::vector<LoggedUpdate>>(payload);
    if (step.at(0).update.trial >= results_.size()) return false;  // of a later stage
    for (auto& logged : step) enter(std::move(logged));
    return true;
  });
}

void TrialLog::append(std::vector<PackedUpdate> updates) {
  std::vector<LoggedUpdate> step;
  for (auto& [update, findings, additions] : updates) {
    auto& logged = step.emplace_back(LoggedUpdate{std::move(update)});
    for (const auto& record : findings)
      logged.findings.push_back({journal_->attach(record.bytes), record.rows});
    if (!additions.empty()) logged.additions_at = journal_->attach(additions);
  }
  journal_->append_step(Journal::Kind::kRound, pack(step));
  for (auto& logged : step) enter(std::move(logged));
}

void TrialLog::enter(LoggedUpdate logged) {
  auto& update = logged.update;
  auto& history = histories_.at(update.trial);
  std::ranges::copy(logged.findings, std::back_inserter(history.findings));
  if (logged.additions_at != 0) history.additions_at.push_back(logged.additions_at);
  std::ranges::copy(update.curve, std::back_inserter(history.curve));
  auto& result = results_[update.trial];
  std::ranges::move(update.raw_inputs, std::back_inserter(result.raw_inputs));
  result.tally = update.tally;
  result.guided = update.guided;
  result.state = update.state;
}

std::vector<std::uint64_t> TrialLog::finding_records(std::size_t trial) const {
  return to_vector(histories_.at(trial).findings, &History::Record::place);
}

std::vector<Addition> TrialLog::additions(std::size_t trial) const {
  std::vector<Addition> all;
  for (const auto place : histories_.at(trial).additions_at)
    std::ranges::move(unpack<std::vector<Addition>>(journal_->read(place)),
                      std::back_inserter(all));
  return all;
}

}  // namespace dxrun
