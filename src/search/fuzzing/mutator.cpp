#include "search/fuzzing/mutator.hpp"

#include <cmath>

namespace dxrun {

void Mutator::check(Options& options, const std::string& key, Shape shape) const {
  if (!is_users) return;
  Encoded image(shape.size());
  for (Rng rng; auto& level : image) level = rng.below(256);
  const auto mutant = [&] { return apply(image, shape, parameters.back(), Rng{}); };
  options.problems().attempt(
      [&] {
        if (const auto first = mutant(); first != mutant())
          throw InputError{"mutate changes between calls; draw random numbers from its rng alone"};
      },
      options.prefix(key));
}

std::unique_ptr<Mutator> mutator_of(Options& options, Mutator::Kind kind,
                                    const Parameter& parameter, Mutator::Apply apply) {
  constexpr double kMostValues = 1e5;
  constexpr double kDigits = 1e9;  // 0.7 + 0.1 is to be 0.8
  const double from = options.number("from", parameter.from, parameter.allowed, parameter.help);
  const double to =
      options.number("to", std::max(from, parameter.to), parameter.allowed, "the last value");
  const double step = options.number("step", parameter.step, kPositive, "between the values");
  auto mutator = std::make_unique<Mutator>(Mutator{std::move(apply), kind, {from}});
  const double steps = ((to - from) / step) + 1e-6;
  if (to < from) options.reject("to", "must not be below from");
  if (steps >= kMostValues) options.reject("step", "makes over 100,000 values");
  for (int i = 1; i <= steps && steps < kMostValues; ++i)
    mutator->parameters.push_back(std::round((from + (i * step)) * kDigits) / kDigits);
  const bool odd = parameter.values == Parameter::Values::kOdd;
  for (const double value : mutator->parameters) {
    if (parameter.values == Parameter::Values::kAny || std::fmod(value - 1, odd ? 2 : 1) == 0)
      continue;
    options.reject(value == from ? "from" : "step",
                   odd ? "must give odd whole numbers" : "must give whole numbers");
    break;
  }
  return mutator;
}

}  // namespace dxrun
