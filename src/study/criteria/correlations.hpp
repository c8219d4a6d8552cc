#pragma once

#include "study/criteria/leads.hpp"
#include "study/criteria/random_suites.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {

inline constexpr const char* kDoubt = "doubt";
inline constexpr const char* kDoubtBuckets = "doubt buckets";
inline constexpr const char* kPlacebo = "placebo";
inline constexpr const char* kDistinctInputs = "distinct_inputs";
inline constexpr const char* kDiversity = "geometric_diversity";
inline constexpr const char* kMutationScore = "mutation_score";
inline constexpr const char* kSummed = " summed";  // after the label of a measure of surprise

// The score under one measure, or the outcome, of every suite that is drawn in one way.
struct SuiteScores {
  std::string name;
  bool is_outcome = false;
  SuiteDraw draw = SuiteDraw::kRandom;
  Sample values;
};

// The tables of the study `adequacy`.
class Correlations {
 public:
  Correlations(const RandomSuites& suites, const Published& published, const std::string& tested);

  // For one model on one arm's inputs.
  void add(const Arm& arm, const Row& arm_label, const Model& model, std::size_t pool,
           std::span<const SuiteScores> columns);
  // The first is the table `adequacy`, and the last is `answer`. `further` comes before that.
  std::vector<Table> tables(const std::string& note_on_mutants, std::vector<Table> further) const;

 private:
  // One column's suites of one size.
  struct Ranked {
    const SuiteScores* column;
    std::vector<Sample> by_half;
  };
  // A measure's rho on each half of the inputs.
  struct Estimates {
    std::string measure;
    Sample rho;
    Sample partial;
    Sample beyond_errors;
  };
  struct Comparison {
    const Arm& arm;
    Row label;
    std::string subject;
    std::string outcome_in_words;  // empty where the answer leaves these suites out
  };

  void compare(const Comparison& comparison, std::span<const Ranked> columns);
  static Estimates correlate(const Ranked& measure, const Ranked& outcome, const Ranked& doubt,
                             const Ranked* errors);
  void judge(const Comparison& comparison, const SuiteScores& outcome,
             std::span<const Estimates> all);

  const RandomSuites& suites_;
  Table table_;
  Table means_;
  Leads leads_;
  Claims claims_;
  std::vector<std::string> sentences_;
};

}  // namespace dxrun
