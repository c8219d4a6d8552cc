#include "engine/recording/stored_search.hpp"

#include <algorithm>

#include "base/sha256.hpp"

namespace dxrun {

StoredSearch::StoredSearch(const ResultReader& result, Journal& journal) {
  constexpr std::size_t kFindingsPerRecord = 256;
  result.require_inputs();
  read_trials(result);
  read_progress(result);
  std::vector<Finding> batch;
  std::size_t trial = 0;
  // An earlier attempt may have copied them already, into the same records.
  std::vector<std::uint64_t> places;
  journal.replay(Journal::Kind::kCopies, [&](const Bytes& payload) {
    places = from_bytes<std::uint64_t>(payload);
    return true;
  });
  const auto copied = places.size();
  std::size_t next = 0;
  const auto flush = [&] {
    for (const auto& record : to_records(std::exchange(batch, {}), /*compress=*/false)) {
      if (next == places.size()) places.push_back(journal.attach(record.bytes));
      trials_[trial].history.findings.push_back({places[next++], record.rows});
    }
  };
  result.for_each_finding([&](std::size_t of, Finding&& finding) {
    if (of >= trials_.size()) throw InputError{"/findings does not fit /trials"};
    if (of != trial || batch.size() == kFindingsPerRecord) flush();
    trial = of;
    if (finding.step > 0) trials_[trial].tally.l1 += finding.l1;
    if (finding.step > 0 && finding.confirmed && finding.resembles_data())
      ++trials_[trial].tally.valid;
    if (finding.non_finite()) ++trials_[trial].tally.non_finite;
    batch.push_back(std::move(finding));
  });
  flush();
  if (places.size() > copied) journal.append_step(Journal::Kind::kCopies, to_bytes(places));
}

void StoredSearch::read_trials(const ResultReader& result) {
  const auto table = result.table("/trials");
  const auto models = result.table("/models");
  auto hashes = models.texts("sha256");
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    if (models.texts("file")[row].empty()) hashes[row] = sha256_of(to_bytes(result.weights(row)));
  }
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const auto count = [&](std::string_view column) {
      return static_cast<std::uint64_t>(table.integers(column)[row]);
    };
    auto& trial = trials_.emplace_back(Stored{
        table.texts("arm")[row], table.integers("repetition")[row], table.texts("seed_list")[row]});
    for (const auto model : model_rows(table, row, models.rows()))
      trial.models.push_back(hashes[model]);
    trial.tally = {.seeds = count("seeds"),
                   .already_differ = count("already_differ"),
                   .found = count("found"),
                   .confirmed = count("confirmed"),
                   .already_wrong = table.number("already_wrong", row),
                   .steps = count("steps"),
                   .passes = count("passes"),
                   .seconds = table.number("seconds", row),
                   .steps_to_first = count("steps_to_first"),
                   .seconds_to_first = table.number("seconds_to_first", row)};
    if (table.find("weight") != nullptr) trial.guide_weight = table.number("weight", row);
    trial.tally.of_chosen_class = count("of_chosen_class");
    trial.tally.set_aside = count("set_aside");
    trial.tally.blank = count("blank");
    trial.tally.picks = count("picks");
    trial.tally.queued = count("queued");
  }
}

void StoredSearch::read_progress(const ResultReader& result) {
  const auto trial_of = [&](const Table& table, std::size_t row) -> Stored& {
    const std::size_t index = table.integers("trial")[row];
    if (index >= trials_.size()) throw InputError{"/" + table.name + " does not fit /trials"};
    return trials_[index];
  };
  const auto curve = result.table("/curve");
  for (std::size_t row = 0; row < curve.rows(); ++row) {
    const auto count = [&](std::string_view column) {
      return static_cast<std::uint64_t>(curve.integers(column)[row]);
    };
    trial_of(curve, row)
        .history.curve.push_back({count("seeds"), count("steps"), count("found"),
                                  count("confirmed"), curve.number("covered", row)});
  }
  const auto guide = result.table("/guide");
  for (std::size_t row = 0; row < guide.rows(); ++row) {
    trial_of(guide, row)
        .guided.push_back({guide.number("covered", row),
                           static_cast<std::uint64_t>(guide.integers("total")[row])});
  }
}

History StoredSearch::load(TrialResult& result) const {
  const auto& trial = result.trial;
  const auto refuse = [&](std::string_view reason) {
    return InputError{"arm \"{}\", repetition {}: {}", trial.arm, trial.repetition, reason};
  };
  const auto* stored = result.index < trials_.size() ? &trials_[result.index] : nullptr;
  if (stored == nullptr || stored->arm != trial.arm || stored->repetition != trial.repetition)
    throw refuse("the result has no such trial in that place");
  if (stored->seed_list != trial.seed_list() || stored->tally.seeds > trial.seeds->size())
    throw refuse("the data or the seeds are not those that were searched; check DXRUN_DATA");
  // A graph's hash belongs to its build, so a model that is trained here is known by its weights.
  const auto hash_of = [](const auto& model) {
    return model->file.empty() ? sha256_of(to_bytes(model->graph.flat_weights())) : model->sha256;
  };
  if (!std::ranges::equal(stored->models, trial.models, {}, {}, hash_of))
    throw refuse("the models are not those that were searched; check DXRUN_DATA and DXRUN_CACHE");
  if (const auto weight = trial.method.guide_weight;
      weight && *weight != static_cast<float>(stored->guide_weight)) {
    throw refuse("the guide's weight is not the one that was searched");
  }
  result.state = TrialState::kFinished;
  result.tally = stored->tally;
  result.guided = stored->guided;
  return stored->history;
}

}  // namespace dxrun
