#include "search/objectives.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

// Goodfellow, Shlens and Szegedy's fast gradient sign method: x + epsilon * sign(d loss / dx), for
// the cross-entropy with the seed's true label.
class FastGradientSign final : public Generator {
 public:
  FastGradientSign(Options& options, const GeneratorContext& context)
      : epsilon_(options.number("epsilon", 0.25, kPositive, "on the declared scale")),
        target_{options.integer_or("all", "target", {},
                                   {0, static_cast<double>(context.models) - 1},
                                   "the index of the model whose loss is raised")} {
    options.mark_idle(kWithOneModel, {"target"});
    traits = {.usual_bound = UsualBound::kOwn,
              .models_per_gradient = target_ ? 1 : context.models,
              .conditions = {kWithSignSteps}};
  }

  Routine search(Search& search) const override {
    std::vector<Term> objective;
    for (int model = 0; model < search.models(); ++model) {
      if (target_.value_or(model) == model) add_loss(search, model, objective);
    }
    auto x = search.copy_of_seed();
    std::vector<float> gradient(x.size());
    co_await search.gradient(objective, gradient);
    take_signs(gradient, search.space());
    search.start_walk()(x, gradient, epsilon_ * search.space().unit);
    co_await search.evaluate_valid(x, x);
    if (search.verdict().firm) co_await search.report(1);
  }

 private:
  float epsilon_;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_fgsm(Options& options, const GeneratorContext& context) {
  return std::make_unique<FastGradientSign>(options, context);
}

}  // namespace dxrun
