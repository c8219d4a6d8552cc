#include "study/criteria/input_pool.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/sha256.hpp"
#include "study/analysis/suites.hpp"

namespace dxrun {

InputPool pool_of(std::span<const TrialResult> trials, FindingStream& findings) {
  const auto& first = trials.front().trial;
  if (!first.method.generator->traits.changes_seeds) {
    std::set<std::uint32_t> distinct;
    for (const auto& result : trials) {
      for (const auto seed : searched_seeds(result)) distinct.insert(seed);
    }
    const std::vector rows(distinct.begin(), distinct.end());
    return {rows_of(*first.data, rows), rows};
  }
  InputPool pool{Dataset{first.data->space()}};
  std::unordered_set<std::string> hashes;
  while (const auto* finding = findings.next()) {
    if (finding->step == 0 || !finding->confirmed ||
        !hashes.insert(Sha256{}.add(finding->input).hex()).second)
      continue;
    pool.inputs.add(finding->input, Dataset::kUnlabelled);
    pool.seeds.push_back(finding->seed);
  }
  return pool;
}

InputPool pool_of(const Dataset& split) {
  return {split, indices_below<std::uint32_t>(split.size())};
}

Sample RandomSuites::scores(const InputPool& pool, Rng rng,
                            const std::function<double(SuiteRows)>& of) const {
  Sample all;
  for (const std::size_t size : sizes) {
    for (std::size_t half = 0; half < halves; ++half) {
      // Findings of one seed resemble each other, so they stay together.
      std::vector<std::uint32_t> rows;
      for (std::uint32_t row = 0; row < pool.seeds.size(); ++row) {
        if (rng.stream(half).stream(pool.seeds[row]).below(2) == 0) rows.push_back(row);
      }
      if (pool.seeds.size() < least_pool(size) || rows.size() <= size) {
        all.insert(all.end(), count, kNoValue);
        continue;
      }
      auto draws = rng.stream("suites").stream(size).stream(half);
      for (std::size_t suite = 0; suite < count; ++suite) {
        for (std::size_t i = 0; i < size; ++i)
          std::swap(rows[i], rows[i + draws.below(rows.size() - i)]);
        all.push_back(of(std::span{rows}.first(size)));
      }
    }
  }
  return all;
}

Sample RandomSuites::group(const Sample& scores, std::size_t size, std::size_t half) const {
  return to_vector(std::span{scores}.subspan(((size * halves) + half) * count, count));
}

double distinct_items(std::span<const std::vector<std::size_t>> items, SuiteRows suite) {
  std::vector<std::size_t> all;
  for (const auto input : suite) all.insert(all.end(), items[input].begin(), items[input].end());
  std::ranges::sort(all);
  return static_cast<double>(std::ranges::unique(all).begin() - all.begin());
}

}  // namespace dxrun
