#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backend/evaluator.hpp"
#include "config/options.hpp"
#include "input/dataset.hpp"

namespace dxrun {

// What one model gives: the logits of its classes or tags, or its values.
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

// One way to make a model's answer differ.
struct OutputGoal {
  int target = 0;
  // 0 is the nearest other answer, and higher numbers are other classes, tags or directions.
  std::size_t rival = 0;
  bool apart = false;  // the other models are held back, as it is no use if they follow

  // The oracle fills in these three.
  bool between_models = false;  // otherwise the answer must differ from that to the seed
  std::optional<int> aimed_class;
  std::optional<int> spared_class;  // a change to this class is no finding
};

// All that a search must know of one kind of output. Each kind has a file in this folder.
class Comparison {
 public:
  virtual ~Comparison() = default;

  // Whether the answers are not all the same.
  virtual Verdict differ(std::span<const Scores> scores, float noise) const = 0;
  // Appends the terms to raise, without their tensors. Returns how much their sum must still rise,
  // which is below 0 once it is past the goal.
  virtual double objective(const Case& at_hand, const OutputGoal& goal,
                           std::vector<Term>& terms) const = 0;
  // How many values of OutputGoal::rival are worth a try.
  virtual std::size_t rivals(const Scores& scores) const = 0;
  // How far past equal the scores must be to differ, in the objective's unit.
  virtual float slack() const = 0;
  // How far the scores are from another answer, where answers are discrete.
  virtual float lead(const Scores& /*scores*/, std::optional<int> /*aimed*/) const { return 0; }
  // Appends OutputSpec::answer_size() numbers.
  virtual void add_answer(const Scores& scores, std::vector<float>& answers) const {
    answers.insert(answers.end(), scores.begin(), scores.end());
  }
};

struct OracleContext {
  InputSpace space;
  OutputSpec output;  // unknown where there are no models to check against
  // Of each score over the seeds. It runs a model, and is empty where there is none.
  std::function<std::vector<double>()> deviations;
  bool counts_corrections = false;  // a change to the right answer is a finding too
};

// Reads the options of the models' kind of output, such as `margin` or `threshold`.
std::shared_ptr<const Comparison> read_comparison(Options& options, const OracleContext& context);

// What the kinds share. A margin is in logits.
float read_margin(Options& options);
// One number, or one for each of `count` values. Without the option, a share of `spreads()`.
std::vector<double> read_thresholds(Options& options, std::size_t count,
                                    const std::function<std::vector<double>()>& spreads);
// Float noise grows with the values, but never falls below that of values near the threshold.
double noise_at(float noise, double magnitude, double threshold);
// What the target's scores must move away from. Between models, that is the next one's.
int reference_model(const Case& at_hand, const OutputGoal& goal);
const Scores& reference_of(const Case& at_hand, const OutputGoal& goal);
// Raises the target's scores by these weights, and lowers those of its reference model.
void pull_apart(const Case& at_hand, const OutputGoal& goal, int index, double weight,
                std::vector<Term>& terms);
// +1 or -1 for each score, to leave a place where the distance has no slope. Rival 0 raises all of
// them, rival 1 lowers all, and the others mix.
std::vector<double> first_signs(const OutputGoal& goal, std::size_t size);

bool all_finite(const Scores& scores);
// The first of the highest.
int predicted_class(const Scores& scores);
// The class with the highest logit, of all but one.
int best_other(const Scores& logits, int left_out);
// The classes of one model, from the highest logit down.
std::vector<int> ranked_classes(const Scores& logits);
// Fires unless some class is within `margin` of the top in all of them.
Verdict classes_differ(std::span<const Scores> scores, float margin, float noise = kFloatNoise);

}  // namespace dxrun
