#include "coverage/criterion.hpp"

namespace dxrun {

#define DXRUN_CRITERION(name, summary) \
  std::unique_ptr<Criterion> make_##name(Options&, const Layouts&);
#include "coverage/criteria/list.def"
#undef DXRUN_CRITERION

const Registry<Criterion, Layouts>& criteria() {
  static const Registry<Criterion, Layouts> kCriteria{
      "criterion",
      {
#define DXRUN_CRITERION(name, summary) {#name, make_##name, summary},
#include "coverage/criteria/list.def"
#undef DXRUN_CRITERION
          {"none", [](Options&, const Layouts&) { return std::unique_ptr<Criterion>{}; },
           "as a guide: no guidance"},
      }};
  return kCriteria;
}

}  // namespace dxrun
