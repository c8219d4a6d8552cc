#include <algorithm>

#include "search/fuzzing/mutator.hpp"

namespace dxrun {

std::unique_ptr<Mutator> make_contrast(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kUniform,
                    {"a factor on every value", 0.5, 1.2, 0.1, {0, 255}},
                    [](Encoded image, Shape /*shape*/, double factor, Rng /*draws*/) {
                      for (auto& value : image)
                        value = saturated(static_cast<float>(factor) * static_cast<float>(value));
                      return image;
                    });
}

std::unique_ptr<Mutator> make_brightness(Options& options, const Mode& mode) {
  const auto add = [mode](Encoded image, Shape shape, double levels, Rng /*draws*/) {
    const auto raised = [shift = static_cast<int>(levels)](int value) {
      return static_cast<std::uint8_t>(std::clamp(value + shift, 0, 255));
    };
    if (mode != Mode::kReleased) {
      std::ranges::transform(image, image.begin(), raised);
    } else {  // DeepHunter's code moves the first channel only
      for (std::size_t i = 0; i < image.size(); i += shape.channels) image[i] = raised(image[i]);
    }
    return image;
  };
  return mutator_of(
      options, Mutator::Kind::kUniform,
      {"grey levels added to every value", -20, 19, 1, {-255, 255}, Parameter::Values::kWhole},
      add);
}

}  // namespace dxrun
