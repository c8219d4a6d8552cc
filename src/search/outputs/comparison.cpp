#include "search/outputs/comparison.hpp"

#include <algorithm>
#include <cmath>

#include "base/rng.hpp"
#include "data/formats/numbers.hpp"

namespace dxrun {
namespace {

std::optional<double> percentage_in(const Value& value) {
  const auto* text = value.as<std::string>();
  if (text == nullptr || !text->ends_with('%')) return std::nullopt;
  const auto percent = parse_number(std::string_view{*text}.substr(0, text->size() - 1), '.');
  return percent > 0 ? percent : std::nullopt;
}

}  // namespace

using MakeComparison = std::shared_ptr<const Comparison>(Options&, const OracleContext&);
MakeComparison compare_classes, compare_tags, compare_values, compare_embeddings;

std::shared_ptr<const Comparison> read_comparison(Options& options, const OracleContext& context) {
  switch (context.output.kind) {
    case OutputKind::kClasses:
      return compare_classes(options, context);
    case OutputKind::kTags:
      return compare_tags(options, context);
    case OutputKind::kValues:
      return compare_values(options, context);
    case OutputKind::kEmbedding:
      return compare_embeddings(options, context);
    case OutputKind::kUnknown:
      break;
  }
  // Such a run is refused, so the options are only listed and checked.
  compare_values(options, {});
  return compare_classes(options, context);
}

float read_margin(Options& options) {
  return static_cast<float>(options.number(
      "margin", 0, kNonNegative, "for classes and tags: logits closer than this count as a tie"));
}

std::vector<double> read_thresholds(Options& options, std::size_t count,
                                    const std::function<std::vector<double>()>& spreads) {
  constexpr Range kThresholds{0, 1e38, true};
  constexpr std::string_view kHelp =
      "for values and embeddings: the gap that counts, or a share of their standard deviation, as "
      "in \"50%\"; by default a fifth";
  const auto given = options.preferred("threshold");
  const auto percent = given ? percentage_in(*given) : std::nullopt;
  const double share = percent.value_or(20) / 100;
  if (percent) options.raw("threshold", kHelp);
  std::vector<double> thresholds;
  if (given && given->as<Value::Array>() != nullptr) {
    thresholds = options.numbers("threshold", {}, kThresholds, kHelp);
    if (count > 0 && thresholds.size() != count)
      options.reject(
          "threshold",
          count == 1 ? "must be one number"
                     : fmt::format("must be one number, or one for each of the {} values", count));
  } else if (const auto one =
                 percent ? std::nullopt
                         : options.number_or("auto", "threshold", {}, kThresholds, kHelp)) {
    thresholds.assign(count, *one);
  } else if (spreads) {
    // Two digits hide the last bits, which follow the CPU.
    for (const double spread : spreads())
      thresholds.push_back(std::stod(fmt::format("{:.2g}", share * spread)));
    const auto list = to_vector(thresholds, [](double own) { return Value{own}; });
    if (!std::ranges::all_of(thresholds, [&](double own) { return kThresholds.holds(own); }))
      options.reject("threshold",
                     "is required, since the seeds do not show how far the outputs vary");
    if (!list.empty()) options.resolve("threshold", list.size() == 1 ? list.front().data : list);
  }
  thresholds.resize(std::max<std::size_t>(count, 1), 1);
  return thresholds;
}

double noise_at(float noise, double magnitude, double threshold) {
  return noise * std::max(std::min(1.0, 5 * threshold), magnitude);
}

int reference_model(const Case& at_hand, const OutputGoal& goal) {
  return (goal.target + 1) % static_cast<int>(at_hand.scores.size());
}

const Scores& reference_of(const Case& at_hand, const OutputGoal& goal) {
  return goal.between_models ? at_hand.scores[reference_model(at_hand, goal)]
                             : at_hand.of_seed[goal.target];
}

void pull_apart(const Case& at_hand, const OutputGoal& goal, int index, double weight,
                std::vector<Term>& terms) {
  terms.push_back({goal.target, 0, index, static_cast<float>(weight)});
  if (goal.between_models)
    terms.push_back({reference_model(at_hand, goal), 0, index, static_cast<float>(-weight)});
}

std::vector<double> first_signs(const OutputGoal& goal, std::size_t size) {
  auto rng = Rng{}.stream(goal.rival / 2);
  std::vector<double> signs(size, goal.rival % 2 == 0 ? 1 : -1);
  for (auto& sign : std::span{signs}.subspan(1))
    sign *= goal.rival < 2 || rng.below(2) == 0 ? 1 : -1;
  return signs;
}

bool all_finite(const Scores& scores) {
  int bad = 0;  // with no early exit, this vectorises
  for (const float score : scores) bad |= std::isfinite(score) ? 0 : 1;
  return bad == 0;
}

}  // namespace dxrun
