#include "study/criteria/input_pool.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/sha256.hpp"
#include "study/analysis/suites.hpp"

namespace dxrun {
namespace {

constexpr const char* kShifts = R"([
  {name = "noise", from = 20, to = 40, step = 20},
  {name = "gaussian_blur", from = 5, to = 7, step = 2},
  {name = "rotate", from = -20, to = 20, step = 40},
  {name = "brightness", from = -60, to = 60, step = 120},
  {name = "contrast", from = 0.4, to = 0.6, step = 0.2},
  {name = "jpeg", from = 10, to = 20, step = 10},
  {name = "typo"},
])";
constexpr const char* kSmallChanges = R"([
  {name = "noise", from = 2, to = 4, step = 2},
  {name = "translate", from = -1, to = 1, step = 2},
  {name = "brightness", from = -4, to = 4, step = 8},
  {name = "jpeg", from = 85, to = 95, step = 10},
  {name = "case"}, {name = "punctuation"},
])";

Encoded changed_at_random(Encoded input, Shape shape, std::span<const Corruption> choices,
                          int times, Rng rng) {
  while (times-- > 0) {
    const auto& choice = choices[rng.below(choices.size())];
    input = choice.apply(input, shape, choice.severity, Rng{rng.next()});
  }
  return input;
}

}  // namespace

InputPool pool_of(std::span<const TrialResult> trials, FindingStream& findings) {
  const auto& first = trials.front().trial;
  if (!first.method.generator->traits.changes_seeds) {
    std::set<std::uint32_t> distinct;
    for (const auto& result : trials) {
      for (const auto seed : searched_seeds(result)) distinct.insert(seed);
    }
    return pool_of(first.data, {distinct.begin(), distinct.end()});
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
  pool.originals = pool.seeds.size();
  return pool;
}

InputPool pool_of(const Dataset& split) {
  return {split, indices_below<std::uint32_t>(split.size())};
}

InputPool pool_of(const std::shared_ptr<const Dataset>& split, const PoolRows& rows) {
  return {Dataset{split->space(), to_vector(rows, [&](auto row) { return split->value(row); }),
                  [=](std::size_t i) { return split->encoded(rows[i]); }, ""},
          rows};
}

Variations::Variations(Options& study, bool with_copies)
    : corruptions_{study, "corruptions", kShifts} {
  if (!with_copies) return;
  small_changes_.emplace(study, "small_changes", kSmallChanges);
  near_copies_ = study.integer("near_copies", 2, {0, 100}, "of each input, by one small change");
}

void Variations::prepare(const InputSpace& space, Options& study) const {
  corruptions_.require_fit(space, study);
  if (small_changes_) small_changes_->require_fit(space, study);
}

InputPool Variations::added_to(InputPool pool, bool copies, bool shifted,
                               std::uint64_t rng_seed) const {
  const auto originals = std::make_shared<const InputPool>(std::move(pool));
  const auto& space = originals->inputs.space();
  const auto count = originals->originals;
  const auto small =
      copies && small_changes_ ? small_changes_->of(space.kind) : std::span<const Corruption>{};
  const auto near_copies = small.empty() ? 0 : near_copies_;
  shifted = shifted && can_shift(space);
  const auto load = [=, strong = corruptions_.of(space.kind)](std::size_t row) {
    auto input = originals->inputs.encoded(row % count);
    const auto shape = originals->inputs.shape();
    const auto rng = Rng{rng_seed}.stream("variations").stream(originals->seeds[row % count]);
    const auto version = row / count;
    if (version == 0) return input;
    return version <= near_copies ? changed_at_random(input, shape, small, 1, rng.stream(version))
                                  : changed_at_random(input, shape, strong, 2, rng.stream("shift"));
  };
  const auto rows = indices_below(count * (1 + near_copies + (shifted ? 1 : 0)));
  const auto truths =
      to_vector(rows, [&](auto row) { return originals->inputs.value(row % count); });
  return {Dataset{space, truths, load, ""},
          to_vector(rows, [&](auto row) { return originals->seeds[row % count]; }), count,
          near_copies, shifted};
}

double distinct_items(std::span<const std::vector<std::size_t>> items, SuiteRows suite) {
  std::vector<std::size_t> all;
  for (const auto input : suite) all.insert(all.end(), items[input].begin(), items[input].end());
  std::ranges::sort(all);
  return static_cast<double>(std::ranges::unique(all).begin() - all.begin());
}

}  // namespace dxrun
