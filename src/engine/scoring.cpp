#include "engine/scoring.hpp"

#include "base/bytes.hpp"
#include "engine/messages.hpp"

namespace dxrun {

Scoring::Scoring(std::span<TrialResult> stage, BatcherCache& batchers, Calibrations& calibrations)
    : batchers_{batchers}, measurer_{batchers, calibrations}, firsts_{0} {
  for (auto& result : stage) {
    result.coverage.resize(result.trial.models.size());
    for (std::size_t model = 0; !result.trial.measures.empty() && model < result.coverage.size();
         ++model)
      subjects_.push_back({&result, model});
    if (result.trial.analysis) subjects_.push_back({&result});
    firsts_.push_back(subjects_.size());
  }
  results_.resize(subjects_.size());
}

std::vector<std::size_t> Scoring::open_jobs(std::size_t trial) const {
  std::vector<std::size_t> jobs;
  for (auto job = firsts_[trial]; job < firsts_[trial + 1]; ++job) {
    if (!results_[job]) jobs.push_back(job);
  }
  return jobs;
}

double Scoring::cost(std::size_t job) const {
  // What a measure roughly costs for each neuron of an input.
  constexpr std::size_t kMultiplyAddsPerNeuron = 3000;
  const auto& [result, model] = subjects_[job];
  const auto& graph = result->trial.models[model.value_or(0)]->graph;
  const auto measures = model ? result->trial.measures.size() : 0;
  return static_cast<double>(result->tally.seeds + result->tally.found) *
         static_cast<double>(graph.multiply_adds() +
                             (kMultiplyAddsPerNeuron * graph.neurons() * measures));
}

Bytes Scoring::work(std::size_t job, std::span<const Finding> findings) {
  const auto& [result, model] = subjects_[job];
  return model ? to_bytes(measurer_.score(*result, *model, findings))
               : to_bytes(result->trial.analysis(batchers_, result->trial, findings));
}

void Scoring::share(const Communicator& world) {
  std::vector<JobResult> known;
  for (std::size_t job = 0; world.is_root() && job < size(); ++job) {
    if (const auto& result = results_[job]) known.push_back({job, *result});
  }
  const auto bytes = world.broadcast(pack(known));
  if (world.is_root()) return;
  for (auto& result : unpack<JobResult>(bytes)) accept(result.job, std::move(result.bytes));
}

void Scoring::fill_in() const {
  for (std::size_t job = 0; job < size(); ++job) {
    const auto& [result, model] = subjects_[job];
    const auto bytes = results_[job].value_or("");
    if (model) {
      result->coverage[*model] = from_bytes<Coverage>(bytes);
    } else {
      result->analysis = from_bytes<double>(bytes);
    }
  }
}

}  // namespace dxrun
