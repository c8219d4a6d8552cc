#include "study/criteria/order_tables.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "study/arms/arm_results.hpp"

namespace dxrun {
namespace {

using PoolRepetitions = std::span<const ScoredPool* const>;

// For each order and each fault: term(place, inputs) at its first input, in each repetition whose
// pool has that fault. `reduce` makes one number of those, given the number of faults.
std::vector<Contender> over_faults(PoolRepetitions repetitions, std::size_t faults,
                                   const auto& term, const auto& reduce) {
  std::vector<Contender> all;
  for (const auto& order : repetitions.front()->orders) {
    std::map<std::int64_t, Sample> by_fault;
    for (const auto* pool : repetitions) {
      std::map<std::int64_t, std::size_t> first;
      for (std::size_t place = 0; const auto input : order_by(pool->orders[all.size()].scores))
        first.try_emplace(pool->faults[faults].of_input[input], place++);
      first.erase(-1);
      for (const auto& [fault, place] : first)
        by_fault[fault].push_back(term(place, pool->seeds.size()));
    }
    all.push_back({order.order, sample_over(by_fault, [&](const auto& entry) {
                     return reduce(entry.second, by_fault.size());
                   })});
  }
  return all;
}

std::vector<Contender> apfd_terms(PoolRepetitions repetitions, std::size_t faults) {
  return over_faults(repetitions, faults, apfd_term,
                     [](const Sample& terms, std::size_t /*faults*/) { return mean(terms); });
}

// Scaled so that their mean is the number of faults that a repetition finds.
std::vector<Contender> found_within(PoolRepetitions repetitions, std::size_t faults,
                                    std::size_t budget) {
  return over_faults(
      repetitions, faults,
      [&](std::size_t place, std::size_t /*inputs*/) { return place < budget ? 1.0 : 0.0; },
      [&](const Sample& terms, std::size_t count) {
        return mean(terms) * ratio(terms.size() * count, repetitions.size());
      });
}

// The tested order's own criterion gives further orders, which are no rivals.
std::vector<Contender> with_rivals(const std::string& tested, const ScoredPool& pool,
                                   std::vector<Contender> all) {
  const auto measure_of = [&](const std::string& order) {
    return std::ranges::find(pool.orders, order, &Priorities::order)->measure;
  };
  const auto own = measure_of(tested);
  std::erase_if(all, [&](const Contender& one) {
    return one.name != tested && !own.empty() && measure_of(one.name) == own;
  });
  return all;
}

double mean_over(PoolRepetitions repetitions, Sample ScoredPool::* values) {
  return mean(sample_over(repetitions, [&](const auto* pool) { return mean(pool->*values); }));
}

}  // namespace

OrderTables::OrderTables(const Published& published, std::vector<std::int64_t> budgets,
                         const std::string& tested)
    : budgets_{std::move(budgets)},
      tested_{tested},
      apfd_{"prioritisation",
            "APFD: how early each order puts the mispredicted seeds",
            {"APFD is not normalised: 0.5 is chance, unless the pool repeats its errors. Intervals "
             "are at 95%, over the mispredicted seeds.",
             "ctm: by what a seed covers alone. cam: by what it adds. Ties are broken at random."}},
      selections_{"selections",
                  "The distinct faults among the first inputs of each order",
                  {"share: the errors, in percent of the budget or of the pool's errors if those "
                   "are fewer. The table leads has intervals."}},
      pools_{"pools",
             "What each pool holds",
             {"changed: the inputs that are no seeds. The last three columns are their means: the "
              "percent that are mispredicted, the doubt, and the distance from the seed (L2, or in "
              "words)."}},
      scores_{"scores", "Each seed's score under each order; the largest comes first"},
      leads_{tested, confidence_interval},
      claims_{published} {}

void OrderTables::add(const Arm& arm, const Row& arm_label, const std::string& model,
                      Repetitions repetitions) {
  const auto& first = *repetitions.front();
  const auto label = arm_label + Row{{"model", model}, {"pool", name_of(first.kind)}};
  const bool has_labellings = std::ranges::count(first.faults, kErrors, &Faults::kind) > 1;
  auto held = label + Row{{"inputs", first.seeds.size()}};
  for (std::size_t i = 0; i < first.faults.size(); ++i) {
    const auto& faults = first.faults[i];
    held.emplace_back(faults.name(),
                      count_cell(std::round(mean(sample_over(repetitions, [&](const auto* pool) {
                        std::set<std::int64_t> distinct{pool->faults[i].of_input.begin(),
                                                        pool->faults[i].of_input.end()};
                        return distinct.size() - distinct.count(-1);
                      })))));
    if (faults.kind != kErrors || first.kind == PoolKind::kClustered) continue;
    const auto terms = apfd_terms(repetitions, i);
    auto own = label;
    if (has_labellings)
      own.emplace_back("labels", faults.labelling.empty() ? "given" : faults.labelling);
    for (const auto& [order, values] : terms)
      apfd_.add(own + Row{{"order", order}} +
                with_interval("apfd", mean(values), confidence_interval(values)));
    leads_.add(label + Row{{"budget", "all"}, {"against", "APFD of " + faults.name()}},
               with_rivals(tested_, first, terms));
    if (i == 0) judge(arm, subject_name(model, arm_label), first, terms);
  }
  pools_.add(held + Row{{"changed", first.doubts.size()},
                        {"wrong", mean_over(repetitions, &ScoredPool::wrong)},
                        {"doubt", mean_over(repetitions, &ScoredPool::doubts)},
                        {"change", mean_over(repetitions, &ScoredPool::changes)}});
  add_selections(arm, label, repetitions);
  if (first.kind == PoolKind::kNatural) add_scores(arm_label + Row{{"model", model}}, repetitions);
}

void OrderTables::add_scores(const Row& label, Repetitions repetitions) {
  for (int repetition = 0; const auto* pool : repetitions) {
    for (const auto input : order_by(sample_over(pool->seeds, std::negate<double>{}))) {
      auto row = label + Row{{"repetition", repetition},
                             {"seed", pool->seeds[input]},
                             {"mispredicted", pool->faults.front().of_input[input] >= 0 ? 1 : 0}};
      for (const auto& order : pool->orders) row.emplace_back(order.order, order.scores[input]);
      scores_.add(row);
    }
    ++repetition;
  }
}

void OrderTables::add_selections(const Arm& arm, const Row& label, Repetitions repetitions) {
  const auto& first = *repetitions.front();
  const auto count_of = [](const Contender& one) {
    return one.values.empty() ? 0 : mean(one.values);
  };
  const double errors = count_of(found_within(repetitions, 0, first.seeds.size()).front());
  for (const std::size_t budget : budgets_) {
    if (budget >= first.seeds.size()) continue;
    const auto own = label + Row{{"budget", budget}};
    auto rows = to_vector(first.orders,
                          [&](const auto& order) { return own + Row{{"order", order.order}}; });
    for (std::size_t i = 0; i < first.faults.size(); ++i) {
      const auto name = first.faults[i].name();
      const auto found = found_within(repetitions, i, budget);
      for (std::size_t order = 0; order < rows.size(); ++order) {
        const double count = count_of(found[order]);
        rows[order].emplace_back(name, std::round(1e6 * count) / 1e6);
        if (i == 0)
          rows[order].emplace_back(
              "share", 100 * ratio(count, std::min(static_cast<double>(budget), errors)));
      }
      // DeepGD's pool was chosen with the labels, so it serves only for that comparison.
      if (first.kind != PoolKind::kClustered)
        leads_.add(own + Row{{"against", name}}, with_rivals(tested_, first, found));
      const double theirs = claims_.published(arm, name, own);
      if (std::isnan(theirs)) continue;
      claims_.add(arm,
                  {tested_ + " finds more fault clusters than DeepGD's stored selections",
                   describe(own), "fault clusters found",
                   std::ranges::find(found, tested_, &Contender::name)->values, theirs, theirs});
    }
    for (const auto& row : rows) selections_.add(row);
  }
}

// Weiss and Tonella 2022. DeepGini, entropy and max softmax come first.
void OrderTables::judge(const Arm& arm, const std::string& subject, const ScoredPool& pool,
                        std::span<const Contender> apfd) {
  constexpr double kAsGood = -0.005;
  const auto where = fmt::format("On {}, in the {} pool", subject, name_of(pool.kind));
  const auto& gini = apfd.front().values;
  if (gini.empty())
    return sentences_.push_back(where + ", no seed is mispredicted, so there is no APFD.");
  const auto value = [](const Contender& one) { return mean(one.values); };
  const auto& best = *std::ranges::max_element(apfd.subspan(1), {}, value);
  const auto lead = confidence_interval(differences(gini, best.values));
  sentences_.push_back(fmt::format(
      "{}, DeepGini has an APFD of {:.3f}, and a random order {:.3f}. The best of the "
      "others, {}, has {:.3f}{}.",
      where, mean(gini), value(apfd.back()), best.name, value(best),
      lead.low > 0 ? ", which is worse"
                   : (lead.high < 0 ? ", which is better" : "; no difference is shown")));
  if (pool.kind != PoolKind::kNatural) return;

  for (const auto& other : apfd.subspan(1, 2)) {
    claims_.add(arm, {fmt::format("Weiss and Tonella: {} does as well as DeepGini", other.name),
                      subject, "APFD over DeepGini's", differences(other.values, gini), kAsGood});
  }
  const Contender* coverage = nullptr;
  for (std::size_t i = 0; i < apfd.size(); ++i) {
    if (is_coverage(arm, pool.orders[i].measure) &&
        (coverage == nullptr || value(apfd[i]) > value(*coverage)))
      coverage = &apfd[i];
  }
  if (coverage == nullptr) return;
  claims_.add(arm, {"Weiss and Tonella: DeepGini orders better than coverage and surprise", subject,
                    "APFD over that of the best of them, " + coverage->name,
                    differences(gini, coverage->values)});
}

std::vector<Table> OrderTables::tables() const {
  std::vector tables{apfd_, pools_, selections_, scores_};
  tables[0].hints = {{"keys", columns_up_to(apfd_, "order")},
                     {"across", "model"},
                     {"panels", "pool"},
                     {"best", "apfd"}};
  tables[1].hints = {{"keys", columns_up_to(pools_, "pool")}};
  tables[2].hints = {{"keys", columns_up_to(selections_, "order")},
                     {"panels", columns_up_to(selections_, "budget")},
                     {"best", "errors\nclass_pairs"}};
  tables[3].hints = {{"keys", columns_up_to(scores_, "seed")}, {"detail", 1}};
  std::erase_if(tables, [](const Table& table) { return table.rows() == 0; });
  auto sentences = sentences_;
  leads_.report(tables, sentences);
  tables = claims_.after(std::move(tables), "the mispredicted seeds, or the faults");
  tables.push_back(answer_table(sentences));
  return tables;
}

}  // namespace dxrun
