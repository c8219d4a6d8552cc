#include <algorithm>

#include "coverage/confidence.hpp"
#include "search/search.hpp"
#include "search/strategies/adapt_strategies.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// The coverage of one seed's search, which starts empty.
class OwnCoverage {
 public:
  OwnCoverage(Guide& guide, int model)
      : guide_{guide}, model_{model}, suite_{guide.coverage(model).blank->branch()} {}

  // Returns whether the input adds to it.
  bool add() {
    neurons_.clear();
    const auto& activations = guide_.activations(model_);
    if (!activations.finite) return false;
    observation_.clear();
    suite_->observe(activations, observation_);
    find_neurons(activations);
    const double before = suite_->score().covered;
    suite_->add(observation_);
    return suite_->score().covered > before;
  }
  // Those that the last input covered.
  std::span<const std::size_t> neurons() const { return neurons_; }

 private:
  // Where items do not belong to single neurons, those count that are in the upper half of their
  // layer's range, as under the authors' neuron coverage.
  void find_neurons(const Activations& activations) {
    const auto& layout = guide_.coverage(model_).neurons->layout;
    const auto& criterion = guide_.criterion();
    if (criterion.kind == Traits::Kind::kItems && criterion.layered) {
      const auto each = suite_->bitmap()->size() / layout.size();
      for (const auto item : observation_.items) neurons_.push_back(item / each);
      return;
    }
    for (const auto& layer : layout.layers) {
      const auto [low, high] = std::ranges::minmax(activations.of(layer));
      for (auto neuron = layer.first; neuron < layer.end(); ++neuron) {
        if (activations.values[neuron] > (low + high) / 2) neurons_.push_back(neuron);
      }
    }
  }

  Guide& guide_;
  int model_;
  std::unique_ptr<Suite> suite_;
  Observation observation_;
  std::vector<std::size_t> neurons_;
};

// Lee et al. 2020: DLFuzz's loop, with a choice of neurons that is learnt anew for each seed.
class Adapt final : public Generator {
 public:
  Adapt(Options& options, const GeneratorContext& context)
      : strategy_{options.choice("strategy", "learnt", {"learnt", "unlearnt", "random"},
                                 "how neurons are chosen; the last two are controls")},
        neurons_(options.integer("neurons", 10, kAtLeastOne, "raised at once")),
        lambda_(options.number("lambda", 0.5, kNonNegative, "their weight")),
        step_(options.number("step", 0.1, kPositive, "a factor on the gradient")),
        max_steps_{options.integer("max_steps", 3, kAtLeastOne, "steps for each queue entry")},
        most_distance_{
            options.number("max_distance", 0.5, kNonNegative,
                           "an input is queued below this L2 distance, over the seed's norm")},
        target_{read_target(options, context, 0, "the index of the model under test")} {
    options.mark_idle(kWithSignsOnly, {"lambda"});
    traits = {.needs_classes = true,
              .usual_bound = UsualBound::kOwn,
              .tests_one_model = true,
              .sole_model = target_,
              .takes_guidance = true,
              .default_guide_options = toml_table({{"threshold", 0.5}, {"range", "neurons"}}),
              .usual_passes = 2000,
              .conditions = {kWithoutSteering}};
  }

  void fit(Options& options, const ArmContext& arm) override {
    if (arm.guide == nullptr)
      options.reject("name", "learns from a guide's coverage, so it needs one");
  }

  Routine search(Search& search) const override {
    const int target = search.choose_target(target_);
    const auto& map = *search.guide().coverage(target).neurons;
    Run run{target, {search.guide(), target}, {search.graph(target), map}, search.rng("neurons")};
    search.guide().cover(target);
    run.coverage.add();
    run.features.add(run.coverage.neurons(), /*adversarial=*/false);
    for (adapt::Population population{search.rng("strategies"), strategy_ == "learnt"};;) {
      Bitmap covered{map.layout.size()};
      co_await episode(search, run, population.current(), covered);
      population.record(std::move(covered));
    }
  }

 private:
  struct Run {
    int target;
    OwnCoverage coverage;
    adapt::NeuronFeatures features;
    Rng rng;
    std::size_t episodes = 0;
    std::vector<float> seen;  // the last input
  };
  struct Entry {
    std::vector<float> x;
    Walk walk;
  };

  NeuronTerms choose_neurons(Run& run, const adapt::Strategy& strategy) const {
    const auto raised = [](std::size_t neuron) { return NeuronTerm{neuron, 1}; };
    if (strategy_ != "random") return to_vector(run.features.choose(strategy, neurons_), raised);
    const auto size = run.features.size();
    return to_vector(run.rng.sample(size, std::min(neurons_, size)), raised);
  }

  Routine episode(Search& search, Run& run, const adapt::Strategy& strategy,
                  Bitmap& covered) const {
    constexpr std::size_t kMostQueuedFloats = 1 << 22;
    const auto& space = search.space();
    const auto seed = search.seed();
    std::deque<Entry> queue{{search.copy_of_seed(), search.start_walk(run.episodes++)}};
    std::vector<float> gradient(seed.size());
    std::vector<float> valid(seed.size());
    for (; !queue.empty(); queue.pop_front()) {
      auto& [x, walk] = queue.front();
      space.make_valid(x, valid);
      if (run.seen != valid) co_await search.evaluate(run.seen = valid);
      const auto raised = choose_neurons(run, strategy);
      for (std::int64_t step = 0; step < max_steps_; ++step) {
        auto objective = class_terms(search, run.target);
        search.guide().push(run.target, raised, {.weight = lambda_, .revive = true}, objective);
        co_await search.gradient(objective, gradient);
        to_declared_step(gradient, space);
        walk(x, gradient, step_ * space.unit);
        space.make_valid(x, valid);
        const bool moved = run.seen != valid;
        co_await search.evaluate(run.seen = valid);

        const bool grew = run.coverage.add();
        const bool found = search.verdict().firm;
        run.features.add(run.coverage.neurons(), found);
        for (const auto neuron : run.coverage.neurons()) covered.set(neuron);
        if (grew) search.guide().cover(run.target);
        if (grew && distance(valid, seed) < most_distance_ * norm(seed) &&
            queue.size() * seed.size() < kMostQueuedFloats)
          queue.push_back({x, walk});
        if (found && moved) co_await search.report(search.steps());
      }
    }
  }

  // Half the probability of the seed's class is lowered, or half the logarithm of a chosen class's
  // raised, which is too unlikely to have a gradient itself.
  static std::vector<Term> class_terms(const Search& search, int model) {
    const auto chosen = search.aimed_class(model);
    const int label = chosen.value_or(predicted_class(search.seed_scores()[model]));
    const auto probabilities = Confidence{search.scores()[model]}.probabilities;
    const double weight = chosen ? 0.5 : -0.5 * probabilities[label];
    std::vector<Term> terms;
    for (int other = 0; const double probability : probabilities) {
      terms.push_back({model, search.graph(model).scores(), other,
                       static_cast<float>(weight * ((other == label ? 1 : 0) - probability))});
      ++other;
    }
    return terms;
  }

  std::string strategy_;
  std::size_t neurons_;
  float lambda_;
  float step_;
  std::int64_t max_steps_;
  double most_distance_;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_adapt(Options& options, const GeneratorContext& context) {
  return std::make_unique<Adapt>(options, context);
}

}  // namespace dxrun
