#include "search/noise.hpp"

#include <algorithm>
#include <cmath>

#include "search/fuzzing/mutator.hpp"

namespace dxrun {
namespace {

// Adds noise, or with `multiplies` the value times noise.
Mutator::Apply noise_adder(Mode mode, bool multiplies) {
  return [=](Encoded image, Shape /*shape*/, double deviation, Rng draws) {
    std::vector<float> values(image.size());
    draw_noise(draws, values);
    const auto factor = static_cast<float>(deviation);
    for (const auto* pixel = image.data(); auto& value : values) {
      const auto level = static_cast<float>(*pixel++);
      value = level + (factor * value * (multiplies ? level : 1));
    }
    // DeepHunter's code truncates, and wraps modulo 256.
    const auto wrapped = [](float value) {
      return static_cast<std::uint8_t>(static_cast<int>(value));
    };
    if (mode == Mode::kReleased) {
      std::ranges::transform(values, image.begin(), wrapped);
    } else {
      std::ranges::transform(values, image.begin(), [](float value) { return saturated(value); });
    }
    return image;
  };
}

}  // namespace

std::unique_ptr<Mutator> make_noise(Options& options, const Mode& mode) {
  return mutator_of(options, Mutator::Kind::kRandom,
                    {"the deviation, in grey levels", 2, 10, 2, {0, 255, true}},
                    noise_adder(mode, false));
}

std::unique_ptr<Mutator> make_speckle(Options& options, const Mode& mode) {
  return mutator_of(options, Mutator::Kind::kRandom,
                    {"the deviation, as a share of each value", 0.05, 0.2, 0.05, {0, 100, true}},
                    noise_adder(mode, true));
}

std::unique_ptr<Mutator> make_salt_and_pepper(Options& options, const Mode& mode) {
  const int salt = mode == Mode::kReleased ? 1 : 255;  // DeepHunter's code takes 1 for white
  const auto sprinkle = [salt](Encoded image, Shape /*shape*/, double share, Rng draws) {
    const auto count = std::lround(std::ceil(share * static_cast<double>(image.size())));
    for (std::int64_t i = 0; i < 2 * count; ++i)
      image[draws.below(image.size())] = i < count ? salt : 0;
    return image;
  };
  const auto* help = "the share of the values set to white, and again to black";
  return mutator_of(options, Mutator::Kind::kRandom, {help, 0.002, 0.002, 0.002, {0, 1, true}},
                    sprinkle);
}

std::unique_ptr<Mutator> make_pixels(Options& options, const Mode& /*mode*/) {
  return mutator_of(
      options, Mutator::Kind::kRandom,
      {"how many values are set at random", 1, 9, 1, {1, 1e6}, Parameter::Values::kWhole},
      [](Encoded image, Shape /*shape*/, double count, Rng draws) {
        for (int i = 0; i < count; ++i) {
          const auto place = draws.below(image.size());
          image[place] = draws.below(256);
        }
        return image;
      });
}

}  // namespace dxrun
