#include "study/outcomes/variety.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/sha256.hpp"

namespace dxrun {

Variety variety_of(const Trial& trial, FindingStream& findings) {
  Variety variety{.odd_one_out = std::vector<double>(trial.models.size())};
  std::unordered_set<std::string> checksums;
  double blank = 0;
  while (const auto* finding = findings.next()) {
    if (!finding->confirmed || finding->step == 0) continue;
    const auto& input = finding->input;
    checksums.insert(sha256_of(to_bytes(input)));
    blank += std::ranges::adjacent_find(input, std::not_equal_to{}) == input.end() ? 1 : 0;
    const auto& answers = finding->output;
    for (std::size_t model = 0; answers.size() > 2 && model < answers.size(); ++model) {
      const float other = answers[model == 0 ? 1 : 0];
      if (answers[model] != other && std::ranges::count(answers, other) + 1 == std::ssize(answers))
        ++variety.odd_one_out[model];
    }
  }
  if (!trial.method.keeps_inputs) return variety;
  variety.distinct = static_cast<double>(checksums.size());
  if (!trial.method.space.is_table()) variety.blank = blank;
  return variety;
}

}  // namespace dxrun
