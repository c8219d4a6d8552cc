#include "study/criteria/orders.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <queue>

#include "coverage/confidence.hpp"

namespace dxrun {
namespace {

constexpr std::array kConfidences{
    std::pair{"deepgini", &Confidence::gini}, std::pair{"entropy", &Confidence::entropy},
    std::pair{"max_softmax", &Confidence::doubt}, std::pair{"pcs", &Confidence::closeness}};

using OrderMethod = std::pair<const char*, Sample (*)(Observed, const Suite&)>;

Sample surprises(Observed inputs, const Suite& /*blank*/) {
  return sample_over(inputs,
                     [](const auto* one) { return one != nullptr ? one->surprise : kNoValue; });
}

Sample places_by_additional(Observed inputs, const Suite& blank) {
  Sample scores(inputs.size());
  for (auto left = inputs.size(); const auto input : order_by_additional(inputs, blank))
    scores[input] = static_cast<double>(left--);
  return scores;
}

std::vector<OrderMethod> methods_for(const Traits& criterion) {
  std::vector<OrderMethod> methods;
  if (criterion.scores_inputs) methods.emplace_back(" surprise", surprises);
  if (criterion.kind == Traits::Kind::kItems || criterion.gains_fall) {
    methods.insert(methods.end(), {{" ctm", gains_alone}, {" cam", places_by_additional}});
  } else {
    methods.emplace_back(" gain", gains_over_first);
  }
  return methods;
}

}  // namespace

Order order_by(const Sample& scores) {
  auto order = indices_below<std::uint32_t>(scores.size());
  std::ranges::stable_sort(order, std::greater{}, [&](std::uint32_t input) {
    return std::isnan(scores[input]) ? -std::numeric_limits<double>::infinity() : scores[input];
  });
  return order;
}

Sample gains_alone(Observed inputs, const Suite& blank) {
  return sample_over(inputs,
                     [&](const auto* one) { return one != nullptr ? blank.gain(*one) : 0; });
}

// What an input adds can only fall, so its last gain is a bound, and few need working out again.
Order order_by_additional(Observed inputs, const Suite& blank) {
  const auto totals = gains_alone(inputs, blank);
  std::priority_queue<std::pair<double, std::int64_t>> bounds;  // with minus the input
  for (std::int64_t input = 0; input < std::ssize(inputs); ++input)
    bounds.emplace(totals[input], -input);

  const auto covered = blank.branch();
  Order order;
  std::vector<bool> is_placed(inputs.size());
  while (!bounds.empty() && bounds.top().first > 0) {
    const auto [bound, input] = std::pair{bounds.top().first, -bounds.top().second};
    bounds.pop();
    if (const double adds = covered->gain(*inputs[input]); adds < bound) {
      bounds.emplace(adds, -input);
      continue;
    }
    covered->add(*inputs[input]);
    order.push_back(input);
    is_placed[input] = true;
  }
  std::ranges::copy_if(order_by(totals), std::back_inserter(order),
                       [&](std::uint32_t input) { return !is_placed[input]; });
  return order;
}

Sample gains_over_first(Observed inputs, const Suite& blank) {
  const auto size = std::min<std::size_t>(100, inputs.size() / 2);
  const std::array suites{blank.branch(), blank.branch()};
  for (std::size_t i = 0; i < 2 * size; ++i) {
    if (inputs[i] != nullptr) suites.at(i / size)->add(*inputs[i]);
  }
  const std::array before{suites[0]->score().covered, suites[1]->score().covered};
  Sample gains;
  for (const auto* seen : inputs) {
    const std::size_t other = gains.size() < size ? 1 : 0;
    const auto grown = suites.at(other)->branch();
    if (seen != nullptr) grown->add(*seen);
    gains.push_back(seen != nullptr ? grown->score().covered - before.at(other) : kNoValue);
  }
  return gains;
}

std::vector<std::string> order_names(const std::vector<Measure>& measures) {
  auto names = to_vector(kConfidences, [](const auto& one) { return std::string{one.first}; });
  for (const auto& measure : with_controls(measures, {"placebo"})) {
    for (const auto& [suffix, scores] : methods_for(*measure.setup.criterion))
      names.push_back(measure.label + suffix);
  }
  names.emplace_back("random");
  return names;
}

Ranking rank(ModelInputs shown, const std::vector<Measure>& measures,
             std::span<const PoolRows> pools, Rng rng) {
  shown.hides_labels = true;
  const auto all = with_controls(measures, {"placebo"});
  Ranking found{.by_pool = {pools.size(), std::vector<Priorities>(kConfidences.size())}};
  std::vector<Scores> logits;
  std::vector<Scores> scores;
  const auto add_criterion = [&](std::size_t i, const Observations& seen) {
    const auto& blank = *shown.engine.calibrations().blank(all[i].setup, shown.model).suite;
    for (std::size_t pool = 0; pool < pools.size(); ++pool) {
      const auto inputs = to_vector(pools[pool], [&](std::uint32_t row) {
        const auto& one = seen[row];
        return one ? &*one : nullptr;
      });
      for (const auto& [suffix, of] : methods_for(*all[i].setup.criterion))
        found.by_pool[pool].push_back({all[i].label + suffix, all[i].label, of(inputs, blank)});
      shown.job.serve();
    }
  };
  shown.observe(to_vector(all, &Measure::setup), add_criterion, [&](const Reader& reader) {
    reader.scores(scores);
    logits.push_back(scores.front());
  });
  found.answers = classes_of(logits);
  found.doubts = doubts_of(logits);
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    auto& orders = found.by_pool[pool];
    for (std::size_t i = 0; const auto& confidence : kConfidences) {
      const auto of = confidence.second;
      orders[i++] = {confidence.first, "", sample_over(pools[pool], [&](std::uint32_t row) {
                       return all_finite(logits[row]) ? (Confidence{logits[row]}.*of)() : INFINITY;
                     })};
    }
    const auto places = rng.stream("order").sample(pools[pool].size(), pools[pool].size());
    orders.push_back({"random", "", {places.begin(), places.end()}});
  }
  return found;
}

}  // namespace dxrun
