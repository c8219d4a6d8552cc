#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Disagree final : public Oracle {
 public:
  explicit Disagree(float margin) : margin_{margin} {}

  Verdict judge(const Case& at_hand) const override {
    return classes_differ(at_hand.scores, margin_, at_hand.noise);
  }
  bool compares_models() const override { return true; }
  float slack() const override { return margin_; }

 private:
  float margin_;
};

}  // namespace

std::unique_ptr<Oracle> make_disagree(Options& options, const OracleContext& context) {
  return with_chosen_class(std::make_unique<Disagree>(read_margin(options, context)), options,
                           context);
}

}  // namespace dxrun
