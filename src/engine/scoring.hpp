#pragma once

#include <algorithm>

#include "engine/measuring/measurer.hpp"
#include "parallel/communicator.hpp"

namespace dxrun {

// The jobs that follow a stage's searches: for each trial, its measures on each model, and its
// analysis.
class Scoring {
 public:
  Scoring(std::span<TrialResult> stage, BatcherCache& batchers, Calibrations& calibrations);

  std::size_t size() const { return subjects_.size(); }
  std::size_t done() const {
    return std::ranges::count_if(results_, [](const auto& result) { return result.has_value(); });
  }
  TrialResult& trial_of(std::size_t job) const { return *subjects_[job].result; }
  // Of a trial, by its place in the stage, that have no result yet.
  std::vector<std::size_t> open_jobs(std::size_t trial) const;
  double cost(std::size_t job) const;
  Bytes work(std::size_t job, std::span<const Finding> findings);
  void accept(std::size_t job, Bytes result) { results_.at(job) = std::move(result); }
  // Collective. Gives all ranks the results that rank 0 has.
  void share(const Communicator& world);
  // Once all jobs have a result.
  void fill_in() const;

 private:
  struct Subject {
    TrialResult* result = nullptr;
    std::optional<std::size_t> model;  // none for the analysis
  };

  BatcherCache& batchers_;
  Measurer measurer_;
  std::vector<Subject> subjects_;
  std::vector<std::size_t> firsts_;  // each trial's first job, and last their number
  std::vector<std::optional<Bytes>> results_;
};

}  // namespace dxrun
