// Tests how well each arm's validity score tells real inputs from ones that are plainly not.
#include <algorithm>

#include <fmt/format.h>

#include "study/outcomes/preset.hpp"

namespace dxrun {
namespace {

Numbers percent_flagged(Engine& /*engine*/, const TrialResult& result,
                        FindingStream& /*findings*/) {
  const auto& trial = result.trial;
  Numbers percent(5);
  auto rng = trial.rng.stream("made up");
  auto noise = trial.rng.stream("noisy");
  std::vector<float> real(trial.data->shape().size());
  auto made = real;
  const auto count = [&](std::size_t kind, const std::vector<float>& input) {
    if (trial.method.validity->strangeness(input, {}) > 1)
      percent[kind] += ratio(100, trial.seeds->size());
  };
  for (const auto seed : *trial.seeds) {
    trial.data->read(seed, real);
    count(0, real);
    for (auto& pixel : made) pixel = static_cast<float>(rng.below(256));
    count(1, made);
    std::ranges::fill(made, static_cast<float>(rng.below(256)));
    count(2, made);
    std::ranges::transform(rng.sample(real.size(), real.size()), made.begin(),
                           [&](auto from) { return real[from]; });
    count(3, made);
    std::ranges::transform(real, made.begin(), [&](float pixel) {
      return std::clamp(pixel + static_cast<float>(noise.below(129)) - 64, InputSpace::kLow,
                        InputSpace::kHigh);
    });
    count(4, made);
  }
  percent.push_back(100 *
                    ratio(result.tally.confirmed - result.tally.valid, result.tally.confirmed));
  return percent;
}

void note_blind_spots(const Outcomes& outcomes, Claims& /*claims*/, Table& table) {
  for (const auto& group : outcomes.arms) {
    for (const auto* kind : {"noise", "blank", "shuffled", "noisy"}) {
      const double flagged = mean(outcomes.sample(std::string{"invalid_"} + kind, group));
      if (flagged >= 50) continue;
      table.notes.push_back(fmt::format(
          "{} passes {:.0f}% of the {} images, so it cannot see such a change in a finding.",
          describe(group.label), 100 - flagged, kind));
    }
  }
}

}  // namespace

std::unique_ptr<Study> make_validity(Options& options) {
  const auto own =
      from_scan(percent_flagged,
                {{"invalid_real", "percent of the seeds, so these are false alarms"},
                 {"invalid_noise", "percent of images of uniform noise"},
                 {"invalid_blank", "percent of images of one grey level"},
                 {"invalid_shuffled", "percent of the seeds with their pixels shuffled"},
                 {"invalid_noisy", "percent of the seeds with each value moved by up to 64 levels"},
                 {"invalid_findings", "percent of the confirmed findings"}});
  return make_preset(options, {own, require_images, note_blind_spots});
}

}  // namespace dxrun
