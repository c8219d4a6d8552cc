#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Changed final : public Oracle {
 public:
  using Oracle::Oracle;

  Verdict judge(const Case& at_hand) const override {
    Verdict verdict;
    for (std::size_t model = 0; model < at_hand.scores.size(); ++model)
      verdict |= comparison->differ(std::vector{at_hand.scores[model], at_hand.of_seed[model]},
                                    at_hand.noise);
    return verdict;
  }
};

}  // namespace

std::unique_ptr<Oracle> make_changed(Options& options, const OracleContext& context) {
  return with_chosen_class(std::make_unique<Changed>(read_comparison(options, context)), options,
                           context);
}

}  // namespace dxrun
