#include "search/oracle.hpp"

namespace dxrun {

std::unique_ptr<Oracle> make_disagree(Options&, const OracleContext&);
std::unique_ptr<Oracle> make_changed(Options&, const OracleContext&);

namespace {

class GapToLabel final : public Oracle {
 public:
  using Oracle::Oracle;

  Verdict judge(const Case& at_hand) const override {
    Verdict verdict;
    for (const auto& scores : at_hand.scores)
      verdict |= comparison->differ(std::vector{scores, {static_cast<float>(at_hand.truth)}},
                                    at_hand.noise);
    return verdict;
  }
  bool needs_truth() const override { return true; }
};

}  // namespace

std::unique_ptr<Oracle> make_gap(Options& options, const OracleContext& context) {
  const auto against = options.choice("against", "models", {"models", "seed", "truth"},
                                      "what a model's value is compared with");
  auto of_values = context;
  if (context.output.is_discrete())
    options.reject("name", R"(compares values, but the models give {}; use "disagree")",
                   context.output.name());
  if (context.output.is_discrete() || context.output.kind == OutputKind::kUnknown)
    of_values = {context.space, {OutputKind::kValues, 0}};
  if (against == "models") return make_disagree(options, of_values);
  if (against == "seed") return make_changed(options, of_values);
  if (of_values.output.size > 0 && !of_values.output.fits_labels())
    options.reject("against", "needs models of one value, as a label is");
  return std::make_unique<GapToLabel>(read_comparison(options, of_values));
}

}  // namespace dxrun
