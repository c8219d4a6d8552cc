// Runs a reference and a candidate on the gate's inputs. Every call is collective.
#pragma once

#include "experiment/study.hpp"
#include "study/corruptions.hpp"
#include "study/gate/agreement.hpp"

namespace dxrun {

using RowList = std::span<const std::uint32_t>;

class Evidence {
 public:
  // The trial's models are the reference and the candidate.
  Evidence(StudyContext& context, const Trial& trial);

  // By corruption, and then by row.
  std::vector<Agreements> compare(std::span<const Corruption> corruptions, RowList rows) const;
  // Both models' scores.
  std::vector<SampledOutput> outputs(RowList rows) const;

  struct Searched {
    Agreements found;         // on each seed's first confirmed finding
    std::size_t unmoved = 0;  // searches that could not change their seed
  };
  // As a trial of the result, which so holds the findings.
  Searched search(RowList rows) const;

 private:
  std::vector<SampledOutput> sample_outputs() const;
  Agreements compare_findings(FindingStream& findings) const;
  Evaluator& evaluator() const;

  StudyContext& context_;
  const Trial& trial_;
  OutputComparer comparer_;
};

}  // namespace dxrun
