#include <deque>
#include <set>

#include "search/noise.hpp"
#include "search/search.hpp"
#include "search/symbolic/tree_path.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Aggarwal et al. 2019. A tree fitted around an input stands in for the model, and negating one
// decision of the input's path leads to its nearest boundary, where unfair inputs lie.
class Fairness final : public Generator {
 public:
  Fairness(Options& options, const GeneratorContext& context)
      : samples_(
            options.integer("samples", 20, {2, 1e6}, "drawn around each input, to fit its tree")),
        spread_(options.number("spread", 1, kPositive, "their deviation, on the declared scale")),
        depth_(options.integer("depth", 3, {1, 64}, "of the tree")),
        max_steps_(options.integer("max_steps", 200, kAtLeastOne, "inputs for each seed")),
        local_steps_(options.integer("local_steps", 0, kNonNegative,
                                     "further inputs tried around the first finding")),
        target_{read_target(options, context, 0, "the index of the model that the tree imitates")} {
    takes_only({InputKind::kTable}, context.space, options);
    traits = {.needs_classes = true, .models_per_gradient = 0, .conditions = {kWithOwnSteps}};
  }

  void fit(Options& options, const ArmContext& arm) override { require_free_walk(options, arm); }

  Routine search(Search& search) const override {
    const int target = search.choose_target(target_);
    auto rng = search.rng("samples");
    auto x = search.copy_of_seed();
    std::deque<Floats> queue;
    std::set<Floats> tried{x};
    // The first of these is the input whose tree is being fitted.
    std::vector<Labelled> near{{x, search.answers()[target]}};
    do {
      if (near.size() > samples_) negate(search, std::exchange(near, {}), tried, queue, rng);
      if (near.empty()) {
        x = std::move(queue.front());
        queue.pop_front();
      } else {
        x = around(search, near.front().input, rng);
      }
      co_await search.evaluate(x);
      near.push_back({x, search.answers()[target]});
    } while (!search.verdict().firm && search.steps() < max_steps_);
    if (!search.verdict().firm) co_return;
    co_await search.report(search.steps());

    // The local phase changes one feature at a time.
    std::vector<Floats> found{x};
    tried = {x};
    for (std::size_t step = 0; step < local_steps_; ++step) {
      x = found[rng.below(found.size())];
      const auto feature = rng.below(x.size());
      x[feature] = around(search, x, rng)[feature];
      search.settle(x);
      if (!tried.insert(x).second) continue;
      co_await search.evaluate(x);
      if (!search.verdict().firm) continue;
      found.push_back(x);
      co_await search.report(search.steps());
    }
  }

 private:
  Floats around(const Search& search, const Floats& centre, Rng& rng) const {
    Floats x(centre.size());
    draw_noise(rng, x);
    to_feature_units(x, search.space());
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] = centre[i] + (spread_ * search.space().unit * x[i]);
    search.settle(x);
    return x;
  }

  // Each decision gives the input that takes all the same turns before it, and the other one there.
  // The first decision explains the most, so it goes first. Never leaves the queue empty.
  void negate(const Search& search, const std::vector<Labelled>& near, std::set<Floats>& tried,
              std::deque<Floats>& queue, Rng& rng) const {
    const auto& centre = near.front().input;
    auto place = queue.begin();
    for (const auto& [feature, beyond] : tree_path(near, centre, depth_)) {
      auto x = centre;
      x[feature] = beyond;
      search.settle(x);
      if (tried.insert(x).second) place = std::next(queue.insert(place, std::move(x)));
    }
    if (queue.empty()) queue.push_back(around(search, centre, rng));
  }

  std::size_t samples_;
  float spread_;
  std::size_t depth_;
  std::size_t max_steps_;
  std::size_t local_steps_;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_fairness(Options& options, const GeneratorContext& context) {
  return std::make_unique<Fairness>(options, context);
}

}  // namespace dxrun
