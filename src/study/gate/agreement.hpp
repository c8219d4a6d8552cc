// How a candidate's output for one input compares with the reference's, for each kind of output.
#pragma once

#include "engine/trial.hpp"

namespace dxrun {

// An answer that the candidate gives in place of the reference's: a class or a tag.
struct Change {
  static constexpr int kNoTag = -1;

  int from = 0;
  int to = 0;
  std::int32_t is_near_tie = 0;  // neither model is sure of its own answer
};

// What does not apply to the kind of output is NaN, and so is all where an output is not finite.
struct Errors {
  // The largest errors of any probability and any logit, and how far the logits stand out.
  double probabilities = kNoValue;
  double logits = kNoValue;
  double logit_scale = kNoValue;
  // That of any value, in its standard deviations, and the index of that value.
  double values = kNoValue;
  double worst_value = kNoValue;
  // Of an embedding: 1 less the cosine, the error of its length, and the reference's length.
  double direction = kNoValue;
  double length = kNoValue;
  double reference_length = kNoValue;
  // Against the label: 1 for a wrong class, or the distance from the true value.
  double reference_loss = kNoValue;
  double loss = kNoValue;
};

struct Agreement {
  std::uint32_t row = 0;
  std::uint64_t input_hash = 0;
  bool reference_is_finite = true;
  bool candidate_is_finite = true;
  bool is_confident = false;  // the oracle fires
  bool loses_neighbour = false;
  bool is_unchanged = false;  // by the corruption
  std::vector<int> given;     // the reference's class, or its tags
  std::vector<Change> changes;
  Errors errors;
  // The reference's output projected on a fixed direction, which shows whether it varies.
  double projection = 0;

  bool differs() const { return !changes.empty(); }
  bool is_near_tie() const {
    return differs() && std::ranges::all_of(changes, &Change::is_near_tie);
  }
  bool is_regression() const { return errors.loss > errors.reference_loss; }
  bool is_improvement() const { return errors.loss < errors.reference_loss; }
};
using Agreements = std::vector<Agreement>;

// Both models' outputs for a clean input. Some hundreds of them give values and embeddings their
// scale, and are searched for nearest neighbours.
struct SampledOutput {
  std::uint32_t row = 0;
  Scores reference;
  Scores candidate;
};

// "logits", "probabilities" or "logarithms of probabilities", for a model of classes or tags.
std::string form_of(const Model& model);

class OutputComparer {
 public:
  static constexpr std::size_t kNeighbours = 5;

  // The trial's models are the reference and the candidate.
  OutputComparer(const Trial& trial, bool on_runtime, std::vector<SampledOutput> sample);

  Agreement compare(std::span<const Scores> scores, std::uint32_t row) const;
  bool finds_neighbours() const { return sample_.size() > 2 * kNeighbours; }

 private:
  void compare_classes(const Scores& reference, const Scores& candidate, Agreement& found) const;
  void compare_tags(const Scores& reference, const Scores& candidate, Agreement& found) const;
  void compare_values(const Scores& reference, const Scores& candidate, Agreement& found) const;
  void compare_embeddings(const Scores& reference, const Scores& candidate, Agreement& found) const;
  std::vector<double> log_probabilities(std::size_t model, const Scores& scores) const;
  bool loses_neighbour(const Scores& reference, const Scores& candidate, std::uint32_t row) const;

  const Trial& trial_;
  bool on_runtime_;
  bool both_give_logits_;
  std::vector<SampledOutput> sample_;
  std::vector<double> means_;       // of the reference's outputs in the sample
  std::vector<double> deviations_;  // likewise
  std::vector<double> direction_;   // of the projection
};

}  // namespace dxrun
