#include "study/study.hpp"

namespace dxrun {

using MakeStudy = std::unique_ptr<Study>(Options&);
MakeStudy make_differences;

const Registry<Study>& studies() {
  static const Registry<Study> kStudies{
      "study",
      {
          {"differences", make_differences, "differences found and coverage reached, by arm"},
      }};
  return kStudies;
}

}  // namespace dxrun
