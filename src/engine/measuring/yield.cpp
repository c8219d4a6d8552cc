#include "engine/measuring/yield.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_set>

#include "input/texts.hpp"
#include "search/vectors.hpp"

namespace dxrun {
namespace {

double label_entropy(const Dataset& data, const std::set<std::uint32_t>& seeds) {
  std::map<int, double> by_label;
  for (const auto seed : seeds) ++by_label[data.label(seed)];
  double entropy = seeds.empty() || by_label.contains(-1) ? kNoValue : 0;
  for (const auto& [label, count] : by_label)
    entropy -= ratio(count, seeds.size()) * std::log(ratio(count, seeds.size()));
  return entropy;
}

void count_odd_one_out(std::span<const float> answers, std::vector<double>& by_model) {
  for (std::size_t model = 0; answers.size() > 2 && model < by_model.size(); ++model) {
    const float other = answers[model == 0 ? 1 : 0];
    if (answers[model] != other && std::ranges::count(answers, other) + 1 == std::ssize(answers))
      ++by_model[model];
  }
}

}  // namespace

Yield yield_of(const Trial& trial, FindingStream& findings) {
  Yield yield{.odd_one_out = std::vector<double>(trial.models.size())};
  std::map<std::uint32_t, double> seed_norms;
  std::set<std::uint32_t> broken;
  std::set<std::uint32_t> broken_validly;
  std::unordered_set<std::size_t> hashes;
  std::vector<float> seed(trial.data->shape().size());
  std::size_t found = 0;
  std::size_t with_norm = 0;  // a seed that is all zeros has no relative change
  std::size_t confirmed = 0;
  while (const auto* finding = findings.next()) {
    if (finding->step == 0) continue;
    if (!seed_norms.contains(finding->seed)) {
      trial.data->read(finding->seed, seed);
      seed_norms[finding->seed] =
          trial.method.space.is_text() ? std::sqrt(words_of(held_text(seed)).size()) : norm(seed);
    }
    ++found;
    yield.found_l2 += finding->l2;
    if (const double length = seed_norms[finding->seed]; length > 0) {
      yield.relative_l2 += finding->l2 * trial.method.space.unit / length;
      ++with_norm;
    }
    if (!finding->confirmed) continue;
    ++confirmed;
    broken.insert(finding->seed);
    if (finding->resembles_data()) broken_validly.insert(finding->seed);
    const auto& input = finding->input;
    hashes.insert(std::hash<Bytes>{}(to_bytes(input)));
    yield.blank += std::ranges::adjacent_find(input, std::not_equal_to{}) == input.end() ? 1 : 0;
    yield.l1 += finding->l1;
    yield.l2 += finding->l2;
    if (finding->output.size() == trial.models.size())
      count_odd_one_out(finding->output, yield.odd_one_out);
  }
  yield.found_l2 = ratio(yield.found_l2, found);
  yield.relative_l2 = ratio(yield.relative_l2, with_norm);
  yield.l1 = ratio(yield.l1, confirmed);
  yield.l2 = ratio(yield.l2, confirmed);
  yield.seeds_found = static_cast<double>(seed_norms.size());
  yield.seeds_broken = static_cast<double>(broken.size());
  yield.seeds_broken_validly = static_cast<double>(broken_validly.size());
  yield.distinct = static_cast<double>(hashes.size());
  yield.label_entropy = label_entropy(*trial.data, broken);
  return yield;
}

}  // namespace dxrun
