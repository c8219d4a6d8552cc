#include <algorithm>

#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Wrong final : public Oracle {
 public:
  using Oracle::Oracle;

  Verdict judge(const Case& at_hand) const override {
    Verdict verdict;
    const auto label = static_cast<std::size_t>(at_hand.truth);
    for (const auto& scores : at_hand.scores) {
      if (std::cmp_equal(predicted_class(scores), label)) continue;
      const float behind = std::ranges::max(scores) - scores.at(label);
      verdict |= {behind >= slack(), behind >= slack() + at_hand.noise};
    }
    return verdict;
  }
  bool needs_truth() const override { return true; }
};

}  // namespace

std::unique_ptr<Oracle> make_wrong(Options& options, const OracleContext& context) {
  auto of_classes = context;
  if (!context.output.has_classes()) of_classes.output = {OutputKind::kClasses, 0};
  if (!context.output.has_classes() && context.output.kind != OutputKind::kUnknown) {
    options.reject("name", R"(compares classes, but the models give {}; use "{}")",
                   context.output.name(), context.output.fits_labels() ? "gap" : "changed");
  }
  return with_chosen_class(std::make_unique<Wrong>(read_comparison(options, of_classes)), options,
                           of_classes);
}

}  // namespace dxrun
