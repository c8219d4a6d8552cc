#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Disagree final : public Oracle {
 public:
  using Oracle::Oracle;

  Verdict judge(const Case& at_hand) const override {
    return comparison->differ(at_hand.scores, at_hand.noise);
  }
  bool compares_models() const override { return true; }
};

}  // namespace

std::unique_ptr<Oracle> make_disagree(Options& options, const OracleContext& context) {
  return with_chosen_class(std::make_unique<Disagree>(read_comparison(options, context)), options,
                           context);
}

}  // namespace dxrun
