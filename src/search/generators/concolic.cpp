// DeepConcolic's step (Sun et al.): with the seed's pattern of ReLUs frozen, the nearest input that
// covers an item is the solution of a linear program. A LeNet's pattern is ten thousand conditions,
// so we add only those that a solution breaks, and stop at the first solution that works.

#include <algorithm>
#include <cmath>

#include "search/search.hpp"
#include "search/symbolic/nearest_point.hpp"
#include "search/symbolic/pattern.hpp"

namespace dxrun {
namespace {

constexpr double kClearance = 1e-4;
constexpr std::size_t kConditionsAtOnce = 16;
// Of a guide with more open items, so many are looked at for each seed.
constexpr std::size_t kItemsWeighed = 2000;

struct Quest {
  std::size_t item = 0;
  double shortfall = 0;
  std::vector<Condition> conditions;
  TensorId frozen_before = 0;
};

// The open items that the seed misses by least, each neuron's miss over its layer's range.
std::vector<Quest> nearest_quests(Search& search, int model, const Pattern& pattern,
                                  std::size_t count) {
  const auto& now = search.guide().activations(model);
  const auto& coverage = search.guide().coverage(model);
  const auto& covered = *coverage.suite->bitmap();
  const auto& map = *coverage.neurons;
  std::vector<Quest> quests;
  for (const auto item :
       search.rng("items").sample(covered.size(), std::min(covered.size(), kItemsWeighed))) {
    if (covered.test(item) || !now.finite) continue;
    Quest quest{.item = item, .frozen_before = search.graph(model).scores()};
    for (const auto& [neuron, sign, bound, before_relu] :
         coverage.suite->linear_constraints(item, now)) {
      const auto layer = map.layout.layer_of(neuron);
      const auto term =
          search.reader().term(model, map, {neuron, sign, before_relu}, /*revive=*/true);
      const double value = pattern.value_at_seed(term);
      quest.conditions.push_back({{term}, value, bound + kClearance});
      quest.shortfall += std::max(bound - value, 0.0) /
                         (kClearance + now.extents[layer].high - now.extents[layer].low);
      const auto& source = map.sources[layer];
      quest.frozen_before = std::min(
          quest.frozen_before, source.pre_activation >= 0 ? source.pre_activation : source.tensor);
      if (source.tensor > search.graph(model).scores())
        quest.shortfall = INFINITY;  // a softmax is not linear
    }
    if (!quest.conditions.empty() && std::isfinite(quest.shortfall))
      quests.push_back(std::move(quest));
  }
  std::ranges::stable_sort(quests, {}, &Quest::shortfall);
  quests.resize(std::min(quests.size(), count));
  return quests;
}

// Changes are on the declared scale.
class Changes {
 public:
  explicit Changes(const Search& search) : search_{search}, low_{extreme(-1)}, high_{extreme(1)} {}

  NearestPoint program(int iterations) const { return {low_, high_, iterations}; }

  std::vector<double> row_of(std::span<const float> gradient) const {
    std::vector<double> row;
    for (const float value : gradient) row.push_back(value * units(row.size()));
    return row;
  }

  // Whole numbers are rounded away from the seed, the way that the solution leads.
  void apply(std::span<const double> change, std::span<float> x) const {
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double exact = change[i] * units(i);
      const double rounded = search_.space().is_whole(i)
                                 ? std::copysign(std::ceil(std::abs(exact) - 1e-3), exact)
                                 : exact;
      x[i] = static_cast<float>(search_.seed()[i] + rounded);
    }
    search_.settle(x);
  }

 private:
  double units(std::size_t i) const {
    return double{search_.space().unit} * search_.space().scale(i);
  }

  std::vector<double> extreme(double sign) const {
    constexpr double kFar = 1e4;
    std::vector<float> x(search_.seed().size());
    apply(std::vector(x.size(), sign * kFar), x);
    std::vector<double> change;
    for (std::size_t i = 0; i < x.size(); ++i)
      change.push_back((x[i] - search_.seed()[i]) / units(i));
    return change;
  }

  const Search& search_;
  std::vector<double> low_;
  std::vector<double> high_;
};

class Concolic final : public Generator {
 public:
  Concolic(Options& options, const GeneratorContext& context)
      : goals_(options.integer("goals", 3, kAtLeastOne, "items tried for each seed")),
        iterations_(options.integer("iterations", 5000, kAtLeastOne,
                                    "of the simplex method, for each item")),
        max_steps_{options.integer("max_steps", 10, kAtLeastOne, "solutions for each item")},
        target_{
            read_target(options, context, 0, "the index of the model whose items are covered")} {
    traits = {
        .usual_bound = UsualBound::kSmall, .takes_guidance = true, .conditions = {kWithOwnSteps}};
  }

  void fit(Options& options, const ArmContext& arm) override {
    require_free_walk(options, arm);
    if (arm.subjects.empty()) return;
    if (arm.guide == nullptr || !arm.guide->linear)
      options.reject("name",
                     "needs nc, nbc, snac or ss as its guide; the others' goals are not linear "
                     "conditions on neurons");
    for (std::int64_t index = 0; const auto& model : arm.subjects) {
      const auto obstacle = Pattern::obstacle(model->graph);
      if (!obstacle.empty() && (arm.subjects.size() == 1 || target_.value_or(index) == index))
        options.reject("name", "needs a model that is linear piece by piece, but {} {}",
                       model->name, obstacle);
      ++index;
    }
  }

  Routine search(Search& search) const override {
    const int target = search.choose_target(target_);
    auto& guide = search.guide();
    guide.cover(target);
    Pattern pattern{search.reader(), target};
    const Changes changes{search};
    std::vector<float> x(search.seed().size());
    std::vector<float> gradient(x.size());
    bool at_seed = true;
    for (auto& [item, shortfall, conditions, frozen_before] :
         nearest_quests(search, target, pattern, goals_)) {
      const auto is_open = [&] { return !guide.coverage(target).suite->bitmap()->test(item); };
      auto program = changes.program(iterations_);
      pattern.forget();
      for (std::int64_t step = 0; step < max_steps_ && is_open() && !conditions.empty(); ++step) {
        if (!std::exchange(at_seed, true)) co_await search.evaluate(search.seed());
        // At the seed, a gradient is the frozen model's own linear form.
        for (const auto& condition : conditions) {
          co_await search.gradient(condition.terms, gradient);
          program.require(changes.row_of(gradient), condition.bound - condition.at_seed);
        }
        const auto change = program.solve();
        if (!change) break;
        changes.apply(*change, x);
        co_await search.evaluate(x);
        at_seed = false;
        conditions = pattern.broken(frozen_before, kConditionsAtOnce);
        guide.cover(target);
        if (!search.verdict().firm) continue;
        co_await search.report(search.steps());
        if (is_open()) break;
      }
    }
  }

 private:
  std::size_t goals_;
  int iterations_;
  std::int64_t max_steps_;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_concolic(Options& options, const GeneratorContext& context) {
  return std::make_unique<Concolic>(options, context);
}

}  // namespace dxrun
