#include <algorithm>

#include "search/objectives.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Pei et al. 2017, Algorithm 1. docs/generators.md lists how the three modes differ.
class DeepXplore final : public Generator {
 public:
  DeepXplore(Options& options, const GeneratorContext& context)
      : mode_{read_mode(options, {"released", "paper", "sound"})},
        regression_{!context.output.has_classes()},
        by_margin_{options.choice("objective", "score", {"score", "margin"},
                                  "of the seed's class") == "margin"},
        probabilities_{options.choice("scores", mode_ == Mode::kPaper ? "probabilities" : "logits",
                                      {"logits", "probabilities"},
                                      "what is ascended") == "probabilities"},
        lambda1_(options.number("lambda1", 1, kNonNegative, "the weight of the target model")),
        steering_{Steering::read(options, "lambda2", 0.1, mode_)},
        step_(options.number("step", 1, kPositive, "on the declared scale")),
        max_steps_{options.integer("max_steps", 50, kAtLeastOne, "steps for each seed")},
        target_{read_target(options, context,
                            mode_ == Mode::kPaper ? std::nullopt : std::optional{0},
                            "the index of the model to lead astray")} {
    if (context.models < 2) options.reject("name", "needs two or more models");
    if (!context.output.fits_labels())
      options.reject("name", R"(needs models of classes or of one value; use "auto")");
    if (by_margin_ && regression_) options.reject("objective", "needs models of classes");
    if (by_margin_) options.declare_idle("where the objective is the margin", "scores");
    options.mark_idle(kWithEdits, {"step"});
    traits = {.mode = mode_,
              .models_per_gradient = context.models,
              .takes_text = true,
              .takes_guidance = true,
              .weighs_guide = true,
              .labels_by_vote = true};
  }

  Routine search(Search& search) const override {
    const int label = regression_ ? 0 : majority(search.answers());
    const int target = search.choose_target(target_);
    auto draws = search.rng("goals");
    auto aims = search.guide().pick_each(draws);
    auto walk = search.start_walk();
    auto x = search.copy_of_seed();
    std::vector<float> valid(x.size());
    std::vector<float> gradient(x.size());
    std::vector<Term> objective;

    for (std::int64_t step = 1; step <= max_steps_; ++step) {
      if (mode_ == Mode::kPaper && step > 1) aims = search.guide().pick_each(draws);
      objective.clear();
      for (int model = 0; model < search.models(); ++model)
        add_class(search, model, label, model == target, objective);
      search.guide().steer(aims, steering_, objective);
      co_await search.gradient(objective, gradient);

      ascend(walk, x, gradient, search.space());
      if (mode_ != Mode::kReleased) search.space().make_valid(x, valid);
      co_await search.evaluate(mode_ == Mode::kReleased ? x : valid);
      if (search.fires() &&
          (mode_ != Mode::kPaper || regression_ || stands_alone(search.answers(), target))) {
        co_await search.report(step);
        co_return;
      }
    }
  }

 private:
  // Eq. 3: the others' score for the class, less lambda1 times the target's. By margin, the score
  // is the class's lead over the best other, and the others' counts only up to 1.
  void add_class(const Search& search, int model, int label, bool is_target,
                 std::vector<Term>& objective) const {
    const auto& graph = search.graph(model);
    const float weight = is_target ? -lambda1_ : 1;
    const auto aimed = is_target ? search.aimed_class(model) : std::nullopt;
    if (!by_margin_) {
      add_score(search, {model, label, weight}, probabilities_, objective);
      if (aimed) add_score(search, {model, *aimed, lambda1_}, probabilities_, objective);
      return;
    }
    const auto& logits = search.scores()[model];
    const auto ranked = ranked_classes(logits);
    const int rival = aimed.value_or(ranked[ranked.front() == label ? 1 : 0]);
    if (aimed) label = best_other(logits, rival);
    if (!is_target && logits[label] - logits[rival] >= 1) return;
    objective.push_back({model, graph.scores(), label, weight});
    objective.push_back({model, graph.scores(), rival, -weight});
  }

  // The paper's test: the other models agree, and the target does not.
  static bool stands_alone(std::vector<float> answers, int target) {
    answers.erase(answers.begin() + target);
    return std::ranges::count(answers, answers.front()) == std::ssize(answers);
  }

  // `x` and the gradient are in data units, the step on the declared scale.
  void ascend(const Walk& walk, std::span<float> x, std::span<float> gradient,
              const InputSpace& space) const {
    if (mode_ == Mode::kPaper) {
      to_declared_step(gradient, space);
    } else {
      normalise(gradient, space);
    }
    walk(x, gradient, step_ * space.unit);
    if (mode_ == Mode::kPaper) space.clip(x);
  }

  Mode mode_;
  bool regression_;
  bool by_margin_;
  bool probabilities_;
  float lambda1_;
  Steering steering_;
  float step_;
  std::int64_t max_steps_;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_deepxplore(Options& options, const GeneratorContext& context) {
  return std::make_unique<DeepXplore>(options, context);
}

}  // namespace dxrun
