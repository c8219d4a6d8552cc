#include "study/analysis/suites.hpp"

namespace dxrun {

std::vector<Finding> budgeted_findings(const TrialResult& result, FindingStream& findings) {
  auto all = findings.take_all();
  std::uint64_t found = 0;
  std::erase_if(all, [&](const Finding& finding) {
    return finding.step > 0 && found++ >= result.trial.budget.findings;
  });
  return all;
}

Dataset generated_inputs(const TrialResult& result, std::span<const Finding> findings) {
  const auto& trial = result.trial;
  if (!trial.method.generator->traits.changes_seeds)
    return rows_of(*trial.data, searched_seeds(result));
  Dataset inputs{trial.data->space()};
  for (const auto& finding : findings) {
    if (finding.step > 0) inputs.add(finding.input, trial.data->value(finding.seed));
  }
  return inputs;
}

}  // namespace dxrun
