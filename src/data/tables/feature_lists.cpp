#include "data/tables/feature_lists.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "data/limits.hpp"
#include "data/words.hpp"

namespace dxrun {

void FeatureLists::add(std::string bytes, const std::string& file) {
  std::vector<std::uint32_t> row;
  for (auto& line : lines_of(std::move(bytes), file)) {
    if (line.empty()) continue;
    const auto next = static_cast<std::uint32_t>(numbers_.size());
    row.push_back(numbers_.try_emplace(std::move(line), next).first->second);
    if (numbers_.size() > kMostFeatures) {
      throw InputError{"{} brings the features past the limit of {}", file, kMostFeatures};
    }
  }
  std::ranges::sort(row);
  rows_.emplace_back(row.begin(), std::ranges::unique(row).begin());
}

std::vector<std::string> FeatureLists::sorted_names() const {
  auto names = to_vector(numbers_, [](const auto& named) { return named.first; });
  std::ranges::sort(names);
  return names;
}

}  // namespace dxrun
