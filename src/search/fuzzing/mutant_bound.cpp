#include "search/fuzzing/mutant_bound.hpp"

#include <algorithm>

namespace dxrun {
namespace {

// The authors' code subtracts unsigned bytes, which wraps.
MutantBound::Difference image_difference(const Encoded& image, const Encoded& reference,
                                         Mode mode) {
  std::uint32_t count = 0;
  std::uint8_t largest = 0;
  const std::uint8_t wraps = mode == Mode::kReleased ? 0xff : 0;
  for (std::size_t i = 0; i < image.size(); ++i) {
    const std::uint8_t down = reference[i] - image[i];
    const std::uint8_t apart = std::max(image[i], reference[i]) - std::min(image[i], reference[i]);
    count += down != 0 ? 1 : 0;
    largest = std::max<std::uint8_t>(largest, (down & wraps) | (apart & ~wraps));
  }
  return {count, largest};
}

}  // namespace

std::optional<Encoded> MutantBound::try_step(Search& search, const MutatorList& mutators,
                                             const Mutation& step, const Mutant& parent) const {
  const bool transforms = is_transformation(mutators.kind(step.mutator));
  if (transforms && parent.transformed) return std::nullopt;
  auto image = mutators.apply(search, step, parent.image);
  if (transforms) return image;
  const auto most_values = static_cast<std::size_t>(alpha * static_cast<double>(image.size()));
  const auto most_levels = static_cast<int>(beta * InputSpace::kHigh);
  const auto [count, largest] = image_difference(image, parent.reference, mode);
  const bool within = parent.carried.count + count < most_values ||
                      std::max(parent.carried.largest, largest) < most_levels;
  search.record_fate(mutators.place_of(step),
                     within ? MutatorFate::kWithinBound : MutatorFate::kOutOfBound);
  if (!within) return std::nullopt;
  return image;
}

void MutantBound::advance(const Search& search, const MutatorList& mutators, const Mutation& step,
                          Encoded image, Mutant& mutant) const {
  if (is_transformation(mutators.kind(step.mutator))) {
    mutant.carried = image_difference(mutant.image, mutant.reference, mode);
    mutant.reference = mutators.apply(search, step, mutant.reference);
    mutant.transformed = true;
  }
  mutant.image = std::move(image);
}

}  // namespace dxrun
