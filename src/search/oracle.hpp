#pragma once

#include <span>
#include <vector>

#include "backend/evaluator.hpp"
#include "config/plug_in.hpp"
#include "input/dataset.hpp"

namespace dxrun {

// One model's logits, or the single value of a regression.
using Scores = std::vector<float>;

struct Verdict {
  bool fires = false;
  bool firm = false;  // it fires, and would whichever way the near-ties fell

  void operator|=(Verdict other) { *this = {fires || other.fires, firm || other.firm}; }
};

// What an oracle judges. Scores are by model, and all finite.
struct Case {
  std::span<const Scores> scores;
  std::span<const Scores> of_seed;
  Dataset::Truth truth = Dataset::kUnlabelled;  // the seed's
  std::span<const std::vector<Scores>> of_twins;
  float noise = kFloatNoise;
};

class Oracle {
 public:
  virtual ~Oracle() = default;

  virtual Verdict judge(const Case& at_hand) const = 0;
  // Whether it needs two or more models, and nothing of the seed.
  virtual bool compares_models() const = 0;
  virtual bool needs_truth() const { return false; }
  // Where only findings of one class count.
  virtual std::optional<int> chosen_class() const { return std::nullopt; }
  // False where no change of this seed could be a finding. Its search then ends.
  virtual bool can_fire(const Case& /*of_seed*/) const { return true; }
  // How far past equal the scores must be for it to fire.
  virtual float slack() const { return 0; }
  // Twins are variants of an input that the models are asked about with it, at the same cost each.
  virtual std::size_t twins() const { return 0; }
  virtual void make_twin(std::size_t /*index*/, std::span<float> /*input*/) const {}
};

struct OracleContext {
  InputSpace space;
  std::optional<bool> regression;  // unknown where there are no models to check against
  int classes = 0;                 // 0 where unknown
};

// Reads `margin` for an oracle of classes, and refuses regression models.
float read_margin(Options& options, const OracleContext& context);
// Reads `class`, and narrows an oracle of classes to it.
std::unique_ptr<Oracle> with_chosen_class(std::unique_ptr<Oracle> oracle, Options& options,
                                          const OracleContext& context);
// Fires unless some class is within `margin` of the top in all of them.
Verdict classes_differ(std::span<const Scores> scores, float margin, float noise = kFloatNoise);

bool all_finite(const Scores& scores);
// The first of the highest.
int predicted_class(const Scores& scores);
// The class, or a regression's value. Infinity where the scores are not finite.
float answer_of(const Scores& scores);
// The class that most models give; among equals, that of the earliest model.
int majority(std::span<const float> answers);

const Registry<Oracle, OracleContext>& oracles();

}  // namespace dxrun
