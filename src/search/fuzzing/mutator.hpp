#pragma once

#include <functional>

#include "base/rng.hpp"
#include "config/plug_in.hpp"
#include "input/input_space.hpp"
#include "search/mode.hpp"

namespace dxrun {

// A change of an 8-bit image by one parameter. It computes in integers, or in floats with no
// library function, so that it gives the same pixels on any machine.
struct Mutator {
  using Apply = std::function<Encoded(const Encoded& image, Shape, double parameter, Rng draws)>;
  enum class Kind : std::uint8_t {
    kGeometric,  // moves pixels
    kUniform,    // changes all of them by one rule
    kRandom      // by random numbers
  };

  Apply apply;
  Kind kind = Kind::kUniform;
  std::vector<double> parameters;  // one is drawn for each use
  bool is_users = false;

  // Tries a user's on an image of that shape, and reports a failure under `key`.
  void check(Options& options, const std::string& key, Shape shape) const;
};

// What a mutator's parameter means, and the usual values: from `from` to `to` in steps of `step`.
struct Parameter {
  std::string_view help;
  double from;
  double to;
  double step;
  Range allowed;
  enum class Values : std::uint8_t { kAny, kWhole, kOdd } values = Values::kAny;
};

// Reads the options `from`, `to` and `step`.
std::unique_ptr<Mutator> mutator_of(Options& options, Mutator::Kind kind,
                                    const Parameter& parameter, Mutator::Apply apply);

// To the nearest grey level in range.
inline std::uint8_t saturated(float value) {
  const float above = value > 0 ? value : 0;
  return static_cast<std::uint8_t>((above < 255 ? above : 255) + 0.5F);  // NOLINT(*-roundings)
}

const Registry<Mutator, Mode>& mutators();

}  // namespace dxrun
