#pragma once

#include <functional>

#include "base/ranges.hpp"
#include "config/plug_in.hpp"
#include "coverage/profile.hpp"
#include "coverage/suite.hpp"

namespace dxrun {

// A condition for Options::mark_idle(), for options that only say how a criterion steers.
inline constexpr std::string_view kWithoutSteering = "where no gradient follows the guide";
// And one for a placebo's rate.
inline constexpr std::string_view kWithMatchedRate = "where the study matches it to each guide";

// The ranks that calibrate a criterion together. All make the same calls, and get the same answers.
struct ParallelMap {
  using Work = std::function<std::string(std::size_t part)>;

  int ranks = 1;
  // Returns each part's result, in order.
  std::function<std::vector<std::string>(std::size_t parts, const Work&)> map =
      [](std::size_t parts, const Work& work) {
        return to_vector(indices_below(parts), std::cref(work));
      };
};

// A model as a criterion sees it. Its parts are only lent while a suite is being made.
struct Subject {
  const NeuronLayout& layout;
  const Profile* profile = nullptr;  // null unless the criterion is profiled
  ParallelMap parallel;
};

struct Traits {
  enum class Kind : std::uint8_t {
    kItems,  // single inputs cover items, so suites merge as bitmaps
    kPairs,  // pairs of inputs do
    kCount   // a quantity with no upper bound
  };

  Kind kind = Kind::kItems;
  bool profiled = false;
  LayerChoice traced;              // the layers whose values the profile must keep for each input
  bool layered = true;             // it can be given by layer
  bool goals_add_up = true;        // one input can reach several goals at once
  bool scores_inputs = false;      // it fills in Observation::surprise
  bool linear = false;             // it has Suite::linear_constraints
  bool per_input = false;          // its score is a mean over the inputs, and can fall
  bool items_are_neurons = false;  // and guidance only raises one, which needs no activations
  bool unit_goals = false;         // each goal's derivative by the neurons has length 1
  bool hashes_input = false;       // it reads Activations::input_hash
  bool needs_hidden_layers = true;
  bool always_grows = false;   // with every input, even one that the suite has
  bool gains_fall = false;     // an input's Suite::gain only falls as others are added
  bool reads_encoder = false;  // its neurons are the outputs of the model in its option `encoder`
};

// A coverage criterion with its options.
struct Criterion : Traits {
  // Calibrates it on a model, and returns the empty suite.
  std::function<std::unique_ptr<Suite>(const Subject&)> start;
  // Models, by their place among the layouts it was checked against.
  std::vector<std::size_t> without_items;
};

// For a suite whose constructor takes the subject and then `settings`.
template <class OwnSuite, class... Settings>
std::unique_ptr<Criterion> criterion_of(const Traits& traits, const Settings&... settings) {
  const auto start = [=](const Subject& subject) {
    return std::make_unique<OwnSuite>(subject, settings...);
  };
  return std::make_unique<Criterion>(Criterion{traits, start});
}

// The neurons of each of the arm's models, to check options against. May be empty.
using Layouts = std::span<const NeuronLayout>;

inline void require_logits(Options& options, Layouts layouts) {
  if (!std::ranges::all_of(layouts, &NeuronLayout::logits))
    options.reject("name", "needs the logits of two or more classes among the neurons");
}

// "none" is registered and makes a null criterion.
const Registry<Criterion, Layouts>& criteria();

}  // namespace dxrun
