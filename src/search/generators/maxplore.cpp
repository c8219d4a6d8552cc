#include <algorithm>
#include <numeric>

#include "search/search.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Lee's MaXplore: plain gradient ascent on single elements of a shallow layer. docs/generators.md
// describes its three forms.
class MaXplore final : public Generator {
 public:
  MaXplore(Options& options, const GeneratorContext& context)
      : mode_{read_mode(options, {"released", "sound"})},
        form_{options.choice("form", "multi", {"one", "topk", "multi"}, "what is raised")},
        multi_{form_ == "multi"},
        k_(form_ == "one" ? 1
                          : options.integer("k", 6, kAtLeastOne, "a filter's largest positions")),
        step_(options.number("step", multi_ ? 0.15 : 0.05, kPositive,
                             "alpha, on the declared scale")),
        max_steps_{options.integer("max_steps", multi_ ? 25 : 10, kAtLeastOne,
                                   "e: steps for each element or filter")},
        target_{
            read_target(options, context, 0, "the index of the model whose neurons are raised")},
        normalises_{options.flag("normalise", false, "scale the gradient as DeepXplore does")} {
    if (multi_) {
      lambda1_ = options.number("lambda1", 1.5, kNonNegative, "the weight of the target model");
      lambda2_ = options.number("lambda2", 1, kNonNegative, "the weight of the positions");
    }
    options.mark_idle(kWithSignsOnly, {"normalise"});
    if (multi_ && context.models < 2) options.reject("form", "needs two or more models");
    traits = {.mode = mode_,
              .needs_classes = multi_,
              .usual_bound = UsualBound::kSmall,
              .models_per_gradient = multi_ ? context.models : 1,
              .tests_one_model = !multi_,
              .sole_model = multi_ ? std::nullopt : target_};
  }

  Routine search(Search& search) const override {
    const auto& space = search.space();
    std::vector<float> x;
    std::vector<float> seen(search.seed().size());
    std::vector<float> gradient(seen.size());
    for (std::size_t run = 0; const auto& objective : objectives(search)) {
      if (run > 0) co_await search.evaluate(search.seed());
      x.assign(search.seed().begin(), search.seed().end());
      seen = x;
      const auto walk = search.start_walk(run++);
      bool moved = false;
      for (std::int64_t step = 0; step < max_steps_ && !(multi_ && search.fires()); ++step) {
        co_await search.gradient(objective, gradient);
        if (std::ranges::count(gradient, 0.0F) == std::ssize(gradient)) break;
        scale(gradient, space);
        walk(x, gradient, step_ * space.unit);
        seen = x;
        if (mode_ == Mode::kSound) space.make_valid(seen, seen);
        co_await search.evaluate(seen);
        moved = true;
      }
      if (moved && !multi_) search.keep_raw_input(form_ == "one" ? objective.front().index : -1);
      if (moved && search.fires()) co_await search.report(search.steps(), /*keep_raw=*/multi_);
    }
  }

 private:
  void scale(std::span<float> gradient, const InputSpace& space) const {
    if (normalises_) return normalise(gradient, space);
    to_declared_step(gradient, space);
  }

  // One for each element of the first layer, or each filter of it; or of all convolutions.
  std::vector<std::vector<Term>> objectives(const Search& search) const {
    const int target = search.choose_target(target_);
    const auto& graph = search.graph(target);
    std::vector<Term> shared;
    for (int model = 0; multi_ && model < search.models(); ++model)
      shared.push_back({model, search.graph(model).scores(), majority(search.answers()),
                        model == target ? -lambda1_ : 1});
    if (const auto aimed = search.aimed_class(target); aimed && multi_)
      shared.push_back({target, graph.scores(), *aimed, lambda1_});
    std::vector<std::vector<Term>> all;
    for (const auto& layer : graph.layers()) {
      if (!all.empty() && (!multi_ || graph[layer.origin].op != Op::kConv)) continue;
      const auto shape = graph[layer.tensor].shape;
      const auto values = search.reader().values_of(target, layer.tensor);
      // A dense layer counts as one filter.
      std::vector<int> places(form_ == "one" ? 1
                                             : (shape.area() > 1 ? shape.area() : shape.size()));
      for (std::size_t first = 0; first < values.size(); first += places.size()) {
        std::iota(places.begin(), places.end(), first);
        std::ranges::stable_sort(places, std::greater{}, [&](int place) { return values[place]; });
        auto& objective = all.emplace_back(shared);
        for (const int place : std::span{places}.first(std::min(k_, places.size())))
          objective.push_back({target, layer.tensor, place, lambda2_, true});
      }
    }
    return all;
  }

  Mode mode_;
  std::string form_;
  bool multi_;
  std::size_t k_;
  float step_;
  std::int64_t max_steps_;
  std::optional<std::int64_t> target_;
  bool normalises_;
  float lambda1_ = 0;
  float lambda2_ = 1;
};

}  // namespace

std::unique_ptr<Generator> make_maxplore(Options& options, const GeneratorContext& context) {
  return std::make_unique<MaXplore>(options, context);
}

}  // namespace dxrun
