#include "coverage/criterion.hpp"

namespace dxrun {

std::unique_ptr<Criterion> make_nc(Options& options);

const Registry<Criterion>& criteria() {
  static const Registry<Criterion> kCriteria{
      "criterion",
      {
          {"nc", make_nc, "neuron coverage: neurons driven above a threshold"},
          {"none", [](Options&) { return std::unique_ptr<Criterion>{}; },
           "as a guide: no guidance"},
      }};
  return kCriteria;
}

}  // namespace dxrun
