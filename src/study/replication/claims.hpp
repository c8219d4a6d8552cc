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
  std::optional<Interval> bounds;  // in place of Student's interval, where that does not fit

  Interval interval() const { return bounds.value_or(confidence_interval(effects)); }
  // The one rule: it holds if the 95% interval lies above what it needs, and does not hold if the
  // interval lies at or below that. Otherwise, or with under three repetitions, it is inconclusive.
  std::string verdict() const;
};

// One side of a claim that compares two values of a quantity.
struct Side {
  const Arm& arm;
  Sample sample;
  Row keys;  // with the arm's settings, these pick the published value
  double factor = 1;
};

class Claims {
 public:
  explicit Claims(const Published& published) : published_{published} {}

  // A claim of a paper is not comparable where the arm departs from that paper's set-up. Unlike
  // a number, it can be tested on other models, and its verdict then says so.
  void add(const Arm& arm, Claim claim);
  // The effect is what `ours` has more than `theirs`, here and in the paper.
  void add_gain(Claim claim, const std::string& quantity, const Side& ours, const Side& theirs);
  // The paper's value, or NaN.
  double published(const Arm& arm, const std::string& quantity, const Row& keys = {}) const {
    return published_.value(arm, quantity, keys).value_or(kNoValue);
  }
  // Returns `tables`, and then that of the claims if there are any. `over` says what its intervals
  // allow for.
  std::vector<Table> after(std::vector<Table> tables,
                           const std::string& over = "the repetitions, paired by repetition") const;

 private:
  bool follows_paper(const Arm& arm) const;

  const Published& published_;
  Table table_{"claims", "Claims"};
};

}  // namespace dxrun
