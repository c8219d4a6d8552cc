#include <algorithm>

#include <fmt/format.h>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"

namespace dxrun {
namespace {

// How well each arm's validity score tells real inputs from ones that are plainly not.
class ValidityStudy final : public Study {
 public:
  void prepare(Experiment& experiment, Options& options) const override {
    require_of_arms(experiment, options, "validity.name", "a validity score",
                    [](const Arm& arm) { return arm.method.validity != nullptr; });
    require_images(experiment, options);
  }

  bool reads_inputs() const override { return false; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    const auto flagged =
        analyse(context, results, [](const TrialResult& result, FindingStream& /*findings*/) {
          return percent_flagged(result.trial);
        });
    Table table{"validity",
                "Percent of inputs that the score calls invalid",
                {"A model's estimate. real: the seeds, so these are false alarms. noise: uniform. "
                 "blank: one grey level. shuffled: a seed's own pixels. noisy: a seed, with each "
                 "value moved by up to 64 grey levels."}};
    const auto arms = by_arm(experiment, results, {"validity.name"});
    for (const auto& group : arms) {
      auto row = group.label;
      for (std::size_t kind = 0;
           const auto* name : {"real", "noise", "blank", "shuffled", "noisy"}) {
        const double percent =
            mean(group.sample([&](const auto& r) { return flagged[r.index][kind]; }));
        row.emplace_back(name, percent);
        if (kind > 0 && percent < 50) {
          table.notes.push_back(fmt::format(
              "{} passes {:.0f}% of the {} images, so it cannot see such a change in a finding.",
              describe(group.label), 100 - percent, name));
        }
        ++kind;
      }
      row.emplace_back("findings", mean(group.sample([](const auto& r) {
                         return 100 * ratio(r.tally.confirmed - r.tally.valid, r.tally.confirmed);
                       })));
      table.add(row);
    }
    finish_table(table, experiment, arms.front().label, "real");
    return {table};
  }

 private:
  static Numbers percent_flagged(const Trial& trial) {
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
    return percent;
  }
};

}  // namespace

std::unique_ptr<Study> make_validity(Options& /*options*/) {
  return std::make_unique<ValidityStudy>();
}

}  // namespace dxrun
