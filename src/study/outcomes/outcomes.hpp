#pragma once

#include <map>

#include "study/arms/arm_results.hpp"
#include "study/outcomes/quantities.hpp"

namespace dxrun {

// The part of an arm's trials that a row of a table is about.
struct Part {
  std::size_t measure = 0;
  std::optional<std::size_t> model;
  Row keys;                              // the columns that name it
  const ArmResults* baseline = nullptr;  // in place of the arm's own
};

// A part for each of the arm's measures, or for each measure and model.
std::vector<Part> parts_of(const ArmResults& group, bool by_model);

// The values that a study's quantities have in its trials.
class Outcomes {
 public:
  // Collective, since it runs the quantities' scans. `baselines` has each arm's, or is empty.
  Outcomes(StudyContext& context, std::span<const TrialResult> results,
           std::vector<ArmResults> groups, std::vector<Quantity> wanted,
           std::vector<std::size_t> baselines);

  const Quantity& quantity(const std::string& name) const;
  // By repetition. All are NaN where the arm lacks what the quantity needs.
  Sample sample(const std::string& name, const ArmResults& group, const Part& part = {}) const;
  // The table `outcomes`, with these quantities beside the usual ones.
  Table table() const;

  const Experiment& experiment;
  const std::vector<ArmResults> arms;

 private:
  std::vector<Quantity> wanted_;
  std::vector<std::size_t> baselines_;
  std::map<const Scan*, std::vector<Numbers>> scanned_;
};

// The table `outcomes` with the quantities that every result has.
Table outcome_table(std::span<const TrialResult> results);

}  // namespace dxrun
