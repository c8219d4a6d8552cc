#include <algorithm>

#include "search/oracle.hpp"

namespace dxrun {
namespace {

class Wrong final : public Oracle {
 public:
  explicit Wrong(float margin) : margin_{margin} {}

  Verdict judge(const Case& at_hand) const override {
    Verdict verdict;
    const auto label = static_cast<std::size_t>(at_hand.truth);
    for (const auto& scores : at_hand.scores) {
      if (std::cmp_equal(predicted_class(scores), label)) continue;
      const float behind = std::ranges::max(scores) - scores.at(label);
      verdict |= {behind >= margin_, behind >= margin_ + at_hand.noise};
    }
    return verdict;
  }
  bool compares_models() const override { return false; }
  bool needs_truth() const override { return true; }
  float slack() const override { return margin_; }

 private:
  float margin_;
};

}  // namespace

std::unique_ptr<Oracle> make_wrong(Options& options, const OracleContext& context) {
  return with_chosen_class(std::make_unique<Wrong>(read_margin(options, context)), options,
                           context);
}

}  // namespace dxrun
