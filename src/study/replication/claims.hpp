#pragma once

#include "study/replication/verdict.hpp"

namespace dxrun {

// That some effect exceeds `needs`.
struct Claim {
  std::string text;
  std::string subject;  // the arms that it is tested on
  std::string effect;   // what `effects` measures
  Sample effects;       // by repetition
  double needs = 0;
  double published = kNoValue;  // the same effect in the paper
  bool comparable = true;
  bool binary = false;  // each effect is 0 or 100, which takes Wilson's interval, not Student's
  std::optional<Interval> bounds;  // in place of either, where the effects are not independent

  Interval interval() const;
  // The one rule: it holds if the 95% interval lies above what it needs, and does not hold if the
  // interval lies at or below that. Otherwise, or with under three repetitions, it is inconclusive.
  std::string verdict() const;
};

class Claims {
 public:
  explicit Claims(const Published& published) : published_{published} {}

  // A claim of a paper is not comparable where the arm departs from that paper's set-up.
  void add(const Arm& arm, Claim claim);
  // Appends the table of claims, if there are any. `over` says what its intervals allow for.
  void append_to(std::vector<Table>& tables,
                 const std::string& over = "the repetitions, paired by repetition") const;

 private:
  const Published& published_;
  Table table_{"claims", "Claims"};
};

}  // namespace dxrun
