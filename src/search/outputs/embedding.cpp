// A vector whose values mean nothing singly. Two differ by their Euclidean distance.
#include <algorithm>
#include <cmath>

#include "search/outputs/comparison.hpp"

namespace dxrun {
namespace {

// In doubles, since the squares of large or tiny values leave the range of floats.
double distance_between(const Scores& a, const Scores& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) squares += std::pow(double{a[i]} - b[i], 2);
  return std::sqrt(squares);
}

class Embeddings final : public Comparison {
 public:
  explicit Embeddings(double threshold) : threshold_{threshold} {}

  Verdict differ(std::span<const Scores> scores, float noise) const override {
    const double length = distance_between(scores.front(), Scores(scores.front().size()));
    Verdict verdict;
    for (std::size_t one = 1; one < scores.size(); ++one) {
      for (const auto& other : scores.first(one)) {
        const double excess = distance_between(scores[one], other) - threshold_;
        verdict |= {excess > 0, excess > noise_at(noise, length, threshold_)};
      }
    }
    return verdict;
  }

  // The derivative of the distance is the direction of the difference.
  double objective(const Case& at_hand, const OutputGoal& goal,
                   std::vector<Term>& terms) const override {
    const auto& own = at_hand.scores[goal.target];
    const auto& reference = reference_of(at_hand, goal);
    const double distance = distance_between(own, reference);
    const bool starts = !(distance > 0) || (goal.rival > 0 && own == at_hand.of_seed[goal.target]);
    // Raising all values would not move an embedding that is centred.
    const auto signs = first_signs({.rival = goal.rival + 2}, own.size());
    for (int i = 0; i < std::ssize(own); ++i) {
      pull_apart(
          at_hand, goal, i,
          starts ? signs[i] / std::sqrt(own.size()) : (double{own[i]} - reference[i]) / distance,
          terms);
    }
    return (1.1 * threshold_) - distance;
  }

  std::size_t rivals(const Scores& /*scores*/) const override { return 4; }
  float slack() const override { return static_cast<float>(threshold_); }

 private:
  double threshold_;
};

}  // namespace

// The spread is the root mean square of the distances from the mean.
std::shared_ptr<const Comparison> compare_embeddings(Options& options,
                                                     const OracleContext& context) {
  const auto spread = [&] {
    double squares = 0;
    for (const double deviation : context.deviations()) squares += deviation * deviation;
    return std::vector{std::sqrt(squares)};
  };
  return std::make_shared<Embeddings>(
      read_thresholds(options, 1, context.deviations ? spread : context.deviations).front());
}

}  // namespace dxrun
