#include "engine/trial_log.hpp"

namespace dxrun {

void TrialLog::attach(TrialUpdate& update, const Bytes& findings, const Bytes& additions) {
  if (!findings.empty()) update.findings_at = journal_->attach(findings);
  if (!additions.empty()) update.additions_at = journal_->attach(additions);
}

void TrialLog::enter(const TrialUpdate& update, TrialResult& result) {
  auto& history = histories_.at(update.trial);
  if (update.findings_at != 0) {
    history.findings.push_back({update.findings_at, update.tally.findings() - history.rows});
    history.rows = update.tally.findings();
  }
  if (update.additions_at != 0) history.additions_at.push_back(update.additions_at);
  history.curve.insert(history.curve.end(), update.curve.begin(), update.curve.end());
  result.notes.insert(result.notes.end(), update.notes.begin(), update.notes.end());
  result.tally = update.tally;
  result.guided = update.guided;
  result.state = update.state;
}

void TrialLog::add_findings(std::size_t trial, Bytes& parcel) const {
  for (const auto& record : histories_.at(trial).findings) add_record(record.place, parcel);
}

void TrialLog::add_additions(std::size_t trial, Bytes& parcel) const {
  for (const auto place : histories_.at(trial).additions_at) add_record(place, parcel);
}

void TrialLog::add_record(std::uint64_t place, Bytes& parcel) const {
  journal_->copy_record(place, parcel);
}

}  // namespace dxrun
