#include "experiment/domain/result_split.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "store/result_reader.hpp"

namespace dxrun {

ResultSplit::ResultSplit(Options& split, InputSpace space, const Catalogue& catalogue)
    : space_{std::move(space)}, file_{split, "result", "a result file", catalogue} {
  if (split.given("arm")) arm_ = split.text("arm", {}, "the one arm whose findings to take");
}

Dataset ResultSplit::read() const {
  Dataset data{space_};
  Problems problems;
  file_.attempt(problems, [&](const fs::path& path) {
    require_not_output(path);
    const ResultReader result{path};
    result.require_inputs();
    if (result.space().axes().extents != space_.axes().extents ||
        result.space().kind != space_.kind)
      throw InputError{"its inputs have another shape than the domain's"};
    const auto arms = result.table("/trials").texts("arm");
    if (arm_ && std::ranges::count(arms, *arm_) == 0) {
      auto known = arms;
      known.erase(std::ranges::unique(known).begin(), known.end());
      throw InputError{"has no arm \"{}\"; {}", *arm_, suggest(*arm_, known)};
    }
    result.for_each_finding([&](std::size_t trial, const Finding& finding) {
      if (finding.confirmed && finding.step > 0 && (!arm_ || arms.at(trial) == *arm_))
        data.add(finding.input, Dataset::kUnlabelled);
    });
    if (data.size() == 0) throw InputError{"has no confirmed findings to take"};
  });
  problems.throw_if_any();
  return data;
}

}  // namespace dxrun
