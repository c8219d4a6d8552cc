#include <algorithm>
#include <cmath>

#include "search/search.hpp"

namespace dxrun {
namespace {

// Goodfellow, Shlens and Szegedy's fast gradient sign method: x + epsilon * sign(d loss / dx), for
// the cross-entropy with the seed's true label.
class FastGradientSign final : public Generator {
 public:
  FastGradientSign(Options& options, const GeneratorContext& context)
      : epsilon_{static_cast<float>(
            options.number("epsilon", 0.25, kPositive, "on the declared scale"))},
        target_{options.integer_or("all", "target", {},
                                   {0, static_cast<double>(context.models) - 1},
                                   "the index of the model whose loss is raised")} {}

  bool constrained_by_default() const override { return false; }

  Routine search(Search& search) const override {
    co_await search.evaluate(search.seed());
    if (search.verdict().firm) {
      co_await search.report(0);
      co_return;
    }
    std::vector<Term> objective;
    for (int model = 0; model < search.models(); ++model) {
      if (target_.value_or(model) == model) add_loss(search, model, objective);
    }
    std::vector<float> x{search.seed().begin(), search.seed().end()};
    std::vector<float> gradient(x.size());
    co_await search.gradient(objective, gradient);
    for (auto& value : gradient) value = value == 0 ? 0 : std::copysign(1.0F, value);
    search.start_walk()(x, gradient, epsilon_ * search.space().unit);
    InputSpace::make_valid(x, x);
    co_await search.evaluate(x);
    if (search.verdict().firm) co_await search.report(1);
  }

 private:
  // The loss's derivative by the logits is the softmax less the one-hot label. The label's own
  // entry is written as minus the sum of the others, which stays accurate when the model is very
  // sure.
  static void add_loss(const Search& search, int model, std::vector<Term>& objective) {
    const auto& logits = search.scores()[model];
    const auto tensor = search.graph(model).scores();
    const double top = std::ranges::max(logits);
    double total = 0;
    for (const float logit : logits) total += std::exp(logit - top);
    double others = 0;
    for (int label = 0; label < std::ssize(logits); ++label) {
      if (label == search.true_label()) continue;
      const double probability = std::exp(logits[label] - top) / total;
      objective.push_back({model, tensor, label, static_cast<float>(probability)});
      others += probability;
    }
    objective.push_back({model, tensor, search.true_label(), static_cast<float>(-others)});
  }

  float epsilon_;
  std::optional<std::int64_t> target_;
};

}  // namespace

std::unique_ptr<Generator> make_fgsm(Options& options, const GeneratorContext& context) {
  return std::make_unique<FastGradientSign>(options, context);
}

}  // namespace dxrun
