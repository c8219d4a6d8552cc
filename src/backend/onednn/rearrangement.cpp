#include <algorithm>

#include "backend/onednn/steps.hpp"

namespace dxrun::onednn {
namespace {

class RearrangementStep final : public Step {
 public:
  RearrangementStep(Rearrangement rule, ArrayId y) : rule_{std::move(rule)} {
    for (const auto& part : rule_.parts) inputs.push_back(part.source);
    outputs = {y};
  }

  void forward(Arrays& arrays) override {
    float* y = arrays.make(outputs[0]);
    if (rule_.background) std::fill_n(y, arrays[outputs[0]].size, *rule_.background);
    for (const auto& [source, move] : rule_.parts) {
      const float* x = arrays.values(source);
      rule_.sum_scale ? move.add(x, y, *rule_.sum_scale) : move.copy(x, y);
    }
  }

  void backward(Arrays& arrays) override {
    const auto dy = arrays.take_gradient(outputs[0]);
    for (const auto& [source, move] : rule_.parts) {
      if (!arrays[source].has_gradient) continue;
      move.reversed().add(dy.get(), arrays.gradient_to_add_to(source), rule_.sum_scale.value_or(1));
    }
  }

 private:
  Rearrangement rule_;
};

}  // namespace

std::unique_ptr<Step> rearrangement(Rearrangement rule, ArrayId y) {
  return std::make_unique<RearrangementStep>(std::move(rule), y);
}

}  // namespace dxrun::onednn
