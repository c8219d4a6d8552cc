#pragma once

#include "study/statistics.hpp"

namespace dxrun {

// The one rule: a claim that an effect exceeds `needs` holds if the 95% interval of the effect's
// mean over the repetitions lies above it, and does not hold if the interval lies at or below it.
// Otherwise, or with fewer than three repetitions, it is inconclusive.
std::string judge_claim(const Sample& effects, double needs);

class Claims {
 public:
  // `effect` says what the sample measures, and `subject` for which arms.
  void add(const std::string& claim, const std::string& subject, const std::string& effect,
           const Sample& effects, double needs = 0, bool comparable = true);
  // Appends the table of claims, if there are any.
  void append_to(std::vector<Table>& tables) const;

 private:
  Table table_{"claims", "Claims"};
};

}  // namespace dxrun
