#include "search/noise.hpp"
#include "search/search.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Odena et al. 2019: mutates a corpus that starts as the seed, and keeps what the guide finds new.
class TensorFuzz final : public Generator {
 public:
  TensorFuzz(Options& options, const GeneratorContext& context)
      : sigma_(options.number("sigma", 0.1, kPositive, "of the noise, on the declared scale")),
        mutations_{options.integer("mutations", 100, kAtLeastOne, "of each entry that is picked")},
        max_steps_{options.integer("max_steps", 1000, kAtLeastOne, "mutants for each seed")},
        keep_rate_(options.number("keep_rate", 0.01, kUnitInterval,
                                  "the share of mutants kept without a guide")),
        target_{read_target(options, context, 0, "the index of the model whose coverage counts")} {
    options.mark_idle(kWithGuide, {"keep_rate"});
    options.mark_idle(kWithoutGuide, {"target"});
    traits = {.usual_bound = UsualBound::kSmall,
              .models_per_gradient = 0,
              .takes_guidance = true,
              .default_guide = "nearest"};
  }

  void fit(Options& options, const ArmContext& arm) override {
    if (arm.guide != nullptr && arm.guide->hashes_input)
      options.declare_idle("where the guide sees only the input", "target");
  }

  Routine search(Search& search) const override {
    const auto& space = search.space();
    const int target = search.choose_target(target_);
    auto& guide = search.guide();
    if (guide) guide.cover(target);

    auto rng = search.rng("mutations");
    std::vector<Entry> corpus{{space.encode(search.seed()), search.start_walk()}};
    std::vector<float> x(search.seed().size());
    std::vector<float> noise(x.size());
    std::size_t parent = 0;
    for (std::int64_t step = 0; step < max_steps_; ++step) {
      if (step % mutations_ == 0) parent = pick_recent(corpus.size(), rng);
      space.decode(corpus[parent].input, x);
      auto walk = corpus[parent].walk;
      draw_noise(rng, noise);
      to_feature_units(noise, space);
      walk(x, noise, sigma_ * space.unit);
      co_await search.evaluate_valid(x, x);
      if (search.verdict().firm) {
        co_await search.report(step + 1);
        co_return;
      }
      if (guide ? guide.gain(target) <= 0 : rng.uniform(0, 1) >= keep_rate_) continue;
      if (guide) guide.cover(target);
      corpus.push_back({space.encode(x), std::move(walk)});
    }
  }

 private:
  struct Entry {
    Encoded input;
    Walk walk;
  };

  float sigma_;
  std::int64_t mutations_;
  std::int64_t max_steps_;
  float keep_rate_;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_tensorfuzz(Options& options, const GeneratorContext& context) {
  return std::make_unique<TensorFuzz>(options, context);
}

}  // namespace dxrun
