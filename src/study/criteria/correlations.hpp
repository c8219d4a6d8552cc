#pragma once

#include "study/criteria/input_pool.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {

inline constexpr const char* kDoubt = "doubt";
inline constexpr const char* kPlacebo = "placebo";
inline constexpr const char* kDiversity = "geometric_diversity";

// Every random suite's score under one measure, or its outcome.
struct SuiteScores {
  std::string name;
  bool is_outcome = false;
  Sample values;
};

// The tables of the study `adequacy`.
class Correlations {
 public:
  Correlations(const RandomSuites& suites, const Published& published);

  // For one model on one arm's inputs.
  void add(const Arm& arm, const Row& arm_label, const std::string& model, std::size_t pool,
           std::span<const SuiteScores> columns);
  // The first is the table `adequacy`.
  std::vector<Table> tables() const;
  const std::vector<std::string>& sentences() const { return sentences_; }

 private:
  // A measure's rho on each half of the inputs.
  struct Estimates {
    std::string measure;
    Sample rho;
    Sample partial;
  };

  Estimates correlate(const SuiteScores& measure, const SuiteScores& outcome,
                      const SuiteScores& doubt, std::size_t size) const;
  void judge(const Arm& arm, const std::string& subject, const std::string& outcome,
             std::span<const Estimates> all, bool in_words);

  const RandomSuites& suites_;
  Table table_;
  Table means_;
  Claims claims_;
  std::vector<std::string> sentences_;
};

}  // namespace dxrun
