#pragma once

#include "experiment/study.hpp"
#include "search/observe.hpp"

namespace dxrun {

// A trial's findings, with no more than budget.findings of those found: the last search may have
// gone past it, and suites are to be of equal size.
std::vector<Finding> budgeted_findings(const TrialResult& result, FindingStream& findings);

inline std::span<const std::uint32_t> searched_seeds(const TrialResult& result) {
  return std::span{*result.trial.seeds}.first(result.tally.seeds);
}

// The inputs that a trial generated, labelled with their seeds' true labels: the valid forms of
// what it found, or its seeds where the generator changes nothing.
Dataset generated_inputs(const TrialResult& result, std::span<const Finding> findings);

using Numbers = std::vector<double>;

// What work(result, findings) makes of each trial, spread over the ranks.
template <class Work>
auto analyse(StudyContext& context, std::span<const TrialResult> results, Work work) {
  std::vector<Job> jobs;
  for (const auto& result : results) {
    jobs.push_back({jobs.size(), 1 + static_cast<double>(result.tally.found),
                    context.engine.log().finding_records(result.index)});
  }
  using Result = std::invoke_result_t<Work, const TrialResult&, FindingStream&>;
  return context.queue.map<Result>("analysing", std::move(jobs),
                                   [&](const Job& job, JobInput& input) {
                                     FindingStream findings{input};
                                     return work(results[job.index], findings);
                                   });
}

}  // namespace dxrun
