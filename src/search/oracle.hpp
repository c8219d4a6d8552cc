#pragma once

#include "config/plug_in.hpp"
#include "search/outputs/comparison.hpp"

namespace dxrun {

// An oracle says which answers are compared. Its comparison says when they differ.
class Oracle {
 public:
  explicit Oracle(std::shared_ptr<const Comparison> of_outputs)
      : comparison{std::move(of_outputs)} {}
  virtual ~Oracle() = default;

  virtual Verdict judge(const Case& at_hand) const = 0;
  // Whether it needs two or more models, and nothing of the seed.
  virtual bool compares_models() const { return false; }
  virtual bool needs_truth() const { return false; }
  // Where only findings of one class count.
  virtual std::optional<int> chosen_class() const { return std::nullopt; }
  // The seed's label, where a change to that class is no finding.
  virtual std::optional<int> spared_class(const Case& /*at_hand*/) const { return std::nullopt; }
  // False where no change of this seed could be a finding. Its search then ends.
  virtual bool can_fire(const Case& /*of_seed*/) const { return true; }
  // Twins are variants of an input that the models are asked about with it, at the same cost each.
  virtual std::size_t twins() const { return 0; }
  virtual void make_twin(std::size_t /*index*/, std::span<float> /*input*/) const {}

  // The terms to raise for it to fire, as Comparison::objective gives them.
  double objective(const Case& at_hand, OutputGoal goal, std::vector<Term>& terms) const;
  // The chosen class, unless a model with these scores gives it to the seed already.
  std::optional<int> aimed_class(const Scores& of_seed) const;
  float slack() const { return comparison->slack(); }

  std::shared_ptr<const Comparison> comparison;
};

// Reads `class`, and narrows an oracle to it where the models give classes.
std::unique_ptr<Oracle> with_chosen_class(std::unique_ptr<Oracle> oracle, Options& options,
                                          const OracleContext& context);
// The class that most models give; among equals, that of the earliest model.
int majority(std::span<const float> answers);

const Registry<Oracle, OracleContext>& oracles();

}  // namespace dxrun
