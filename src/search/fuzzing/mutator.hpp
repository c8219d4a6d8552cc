#pragma once

#include <functional>
#include <map>

#include "base/rng.hpp"
#include "config/plug_in.hpp"
#include "input/input_space.hpp"
#include "input/texts.hpp"
#include "search/mode.hpp"

namespace dxrun {

// One way to write a word otherwise.
struct Rewording {
  std::string text;       // empty to leave the word out
  std::size_t words = 1;  // that it replaces, from that one on
  // Those of one word and one kind are alike, such as all swaps of letters. Kind 0 is like no
  // other.
  int kind = 0;
};

// `changes` are by the place of their first word, and do not overlap.
std::string reworded(std::string_view text, const Words& words,
                     const std::map<std::size_t, Rewording>& changes);

// A change of an 8-bit image, or of a text, by one parameter. It computes in integers, or in floats
// with no library function, so that it gives the same pixels on any machine.
struct Mutator {
  using Reword = std::function<std::vector<Rewording>(const Words& words, std::size_t place)>;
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
  Reword reword;  // only a mutator of text has it
  // Reads the files that it needs, once it is known to be used. It may be empty.
  std::function<void(Options&)> load;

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

// Its parameter is the share of the words that it changes at random, which is at least one word.
std::unique_ptr<Mutator> text_mutator_of(Mutator::Reword reword);

// Reads the option `mutators`: names or tables, with `usual` as the default in TOML.
void read_mutators(Options& owner, const std::string& path, const std::string& usual, Mode mode,
                   const std::function<void(Options&, std::unique_ptr<Mutator>)>& take);

// To the nearest grey level in range.
inline std::uint8_t saturated(float value) {
  const float above = value > 0 ? value : 0;
  return static_cast<std::uint8_t>((above < 255 ? above : 255) + 0.5F);  // NOLINT(*-roundings)
}

const Registry<Mutator, Mode>& mutators();

}  // namespace dxrun
