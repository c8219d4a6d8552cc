#include <algorithm>
#include <cmath>
#include <map>

#include "search/attacks/edit_search.hpp"
#include "search/attacks/portfolio.hpp"

namespace dxrun {
namespace {

struct Probe {
  std::vector<float> answers;
  double lead = 0;  // the smallest of any model's answer
};

Probe probe_of(const Search& search) {
  if (!search.output().is_discrete()) return {search.answers(), 1};
  Probe probe{search.answers(), INFINITY};
  for (const auto& scores : search.scores())
    probe.lead = std::min<double>(probe.lead, search.oracle().comparison->lead(scores, {}));
  return probe;
}

// The ends first, and then the middle of the most promising gap: one that a boundary runs through,
// or else a wide one between small leads.
std::optional<int> next_shift(const std::map<int, Probe>& probes, int reach, bool is_discrete) {
  for (const int end : {reach, -reach}) {
    if (!probes.contains(end)) return end;
  }
  std::optional<int> best;
  double most = 0;
  for (auto right = std::next(probes.begin()); right != probes.end(); ++right) {
    const auto& [from, left] = *std::prev(right);
    const int width = right->first - from;
    const bool crossed = is_discrete && left.answers != right->second.answers;
    const double promise = width / (crossed ? 1e-9 : 1e-3 + left.lead + right->second.lead);
    if (width < 2 || promise <= most) continue;
    most = promise;
    best = from + (width / 2);
  }
  return best;
}

// Adds one amount, up to `reach` grey levels, to all pixels, until the oracle fires firmly on `x`.
// A gradient says little on a line, so it tries the shifts where the models look the least sure.
Routine scan_shifts(Search& search, double reach, Floats& x) {
  const auto limit = static_cast<int>(std::min<double>(reach, InputSpace::kHigh));
  std::map<int, Probe> probes{{0, probe_of(search)}};
  x.resize(search.seed().size());
  while (const auto shift = next_shift(probes, limit, search.output().is_discrete())) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = search.seed()[i] + static_cast<float>(*shift);
    co_await search.evaluate_valid(x, x);
    if (search.verdict().firm) co_return;
    probes[*shift] = probe_of(search);
  }
}

class Auto final : public Generator {
 public:
  explicit Auto(const GeneratorContext& context) {
    traits = {.models_per_gradient = !context.output.is_discrete() && context.models > 1 ? 2U : 1U,
              .works_without_gradients = true,
              .takes_text = true,
              .usual_passes = 300};
  }

  void fit(Options& /*options*/, const ArmContext& arm) override {
    if (!arm.constraint.largest_shift()) return;
    traits.models_per_gradient = 0;
    traits.conditions = {kWithOwnSteps};
  }

  Routine search(Search& search) const override {
    if (search.space().is_text()) {
      co_await edit_seed(search);
      co_return;
    }
    Floats seen;
    if (const auto reach = search.constraint().largest_shift()) {
      co_await scan_shifts(search, *reach, seen);
    } else {
      co_await break_seed(search, seen);
    }
    if (search.verdict().firm) co_await search.report(search.steps());
  }
};

}  // namespace

std::unique_ptr<Generator> make_auto(Options& /*options*/, const GeneratorContext& context) {
  return std::make_unique<Auto>(context);
}

}  // namespace dxrun
