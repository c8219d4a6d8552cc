#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "coverage/confidence.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/criteria/controls.hpp"
#include "study/criteria/orders.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

// Each input's score under one order. The largest comes first.
struct Priorities {
  enum class Kind : std::uint8_t { kConfidence, kControl, kCriterion };

  std::string order;
  Kind kind = Kind::kCriterion;
  Sample scores;
};

// One trial's seeds on one model.
struct ScoredSeeds {
  std::vector<std::uint32_t> rows;  // shuffled, so that the order of a file breaks no ties
  std::vector<int> mispredicted;
  std::vector<Priorities> orders;
};

void add_confidences(std::span<const Scores> logits, std::vector<Priorities>& orders) {
  for (const auto& [name, of] :
       {std::pair{"deepgini", &Confidence::gini}, std::pair{"entropy", &Confidence::entropy},
        std::pair{"max_softmax", &Confidence::doubt}, std::pair{"pcs", &Confidence::closeness}}) {
    orders.push_back({name, Priorities::Kind::kConfidence});
    for (const auto& one : logits)
      orders.back().scores.push_back(all_finite(one) ? (Confidence{one}.*of)() : INFINITY);
  }
}

void add_criterion(const Measure& measure, std::span<const std::optional<Observation>> seen,
                   const Suite& blank, std::vector<Priorities>& orders) {
  const auto kind =
      measure.setup->hashes_input ? Priorities::Kind::kControl : Priorities::Kind::kCriterion;
  if (measure.setup->scores_inputs) {
    auto& scores = orders.emplace_back(Priorities{measure.label + " surprise", kind}).scores;
    for (const auto& one : seen) scores.push_back(one ? one->surprise : kNoValue);
  }
  if (measure.setup->kind != Traits::Kind::kItems)
    return orders.push_back({measure.label + " gain", kind, gains_over_first(seen, blank)});
  orders.push_back({measure.label + " ctm", kind, items_covered(seen)});
  Sample scores(seen.size());
  for (auto left = seen.size(); const auto input : order_by_additional(seen, blank.score().total))
    scores[input] = static_cast<double>(left--);
  orders.push_back({measure.label + " cam", kind, scores});
}

// Of the trial's first `count` seeds.
ScoredSeeds score_seeds(Engine& engine, const Trial& trial, std::size_t count, std::size_t index,
                        JobInput& job) {
  const auto& model = trial.models[index];
  ScoredSeeds scored;
  for (const auto i : trial.rng.stream("ties").sample(count, count))
    scored.rows.push_back((*trial.seeds)[i]);
  const auto seeds = rows_of(*trial.data, scored.rows);
  auto measures = trial.measuring.measures;
  if (!contains(measures, "placebo", &Measure::label))
    measures.push_back({"placebo", control(toml_table({{"name", "placebo"}}))});

  std::vector<Scores> logits;
  std::vector<Scores> scores;
  std::vector<Priorities> by_criteria;
  ModelInputs{engine, model, seeds, job}.observe(
      to_vector(measures, &Measure::setup),
      [&](std::size_t i, const Observations& seen) {
        add_criterion(measures[i], seen,
                      *engine.calibrations().blank(measures[i].setup, model).suite, by_criteria);
      },
      [&](const Reader& reader) {
        reader.scores(scores);
        logits.push_back(scores.front());
      });
  for (std::size_t i = 0; const int answer : classes_of(logits)) {
    const int label = seeds.label(i++);
    scored.mispredicted.push_back(label >= 0 && answer != label ? 1 : 0);
  }
  add_confidences(logits, scored.orders);
  std::ranges::move(by_criteria, std::back_inserter(scored.orders));
  const auto places = trial.rng.stream("order").sample(seeds.size(), seeds.size());
  scored.orders.push_back({"random", Priorities::Kind::kControl, {places.begin(), places.end()}});
  return scored;
}

// Each mispredicted seed's term of the APFD, as its mean over the repetitions that drew it.
Sample apfd_terms(std::span<const ScoredSeeds* const> repetitions, std::size_t order) {
  std::map<std::uint32_t, Sample> by_row;
  for (const auto* seeds : repetitions) {
    for (std::size_t place = 0; const auto input : order_by(seeds->orders[order].scores)) {
      if (seeds->mispredicted[input] != 0)
        by_row[seeds->rows[input]].push_back(apfd_term(place, seeds->rows.size()));
      ++place;
    }
  }
  return sample_over(by_row, [](const auto& entry) { return mean(entry.second); });
}

// Weiss and Tonella 2022. `terms` is by order; DeepGini, entropy and max softmax come first.
std::string judge_orders(const Arm& arm, const std::string& subject,
                         std::span<const Priorities> orders, std::span<const Sample> terms,
                         Claims& claims) {
  constexpr double kAsGood = -0.005;
  if (terms.front().empty())
    return fmt::format("On {}, no seed is mispredicted, so there is no APFD.", subject);
  for (const std::size_t other : {1, 2}) {
    claims.add(
        arm, {fmt::format("Weiss and Tonella: {} does as well as DeepGini", orders[other].order),
              subject, "APFD over DeepGini's", differences(terms[other], terms.front()), kAsGood});
  }
  auto sentence =
      fmt::format("On {}, DeepGini has an APFD of {:.3f}, where a random order expects 0.5.",
                  subject, mean(terms.front()));
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < orders.size(); ++i) {
    if (orders[i].kind == Priorities::Kind::kCriterion &&
        (!best || mean(terms[i]) > mean(terms[*best])))
      best = i;
  }
  if (!best) return sentence;
  const Claim lead{"Weiss and Tonella: DeepGini orders better than coverage and surprise", subject,
                   fmt::format("APFD over that of the best of them, {}", orders[*best].order),
                   differences(terms.front(), terms[*best])};
  claims.add(arm, lead);
  const auto verdict = lead.verdict();
  return sentence + fmt::format(" The best order by coverage or surprise, {}, has {:.3f}{}.",
                                orders[*best].order, mean(terms[*best]),
                                verdict == "holds"           ? ", which is worse"
                                : verdict == "does not hold" ? ", which is no worse"
                                                             : "; no difference is shown");
}

void add_scores(Table& table, const Row& label, const ScoredSeeds& seeds) {
  for (const auto input : order_by(sample_over(seeds.rows, std::negate<double>{}))) {
    auto row =
        label + Row{{"seed", seeds.rows[input]}, {"mispredicted", seeds.mispredicted[input]}};
    for (const auto& order : seeds.orders) row.emplace_back(order.order, order.scores[input]);
    table.add(row);
  }
}

class Prioritisation final : public Study {
 public:
  Value defaults(const Domain& domain) const override { return seeds_and_usual_measures(domain); }

  void prepare(Experiment& experiment, Options& options) const override {
    require_labels(experiment, options);
    require_of_arms(experiment, options, "generator.name", "\"none\", since it orders the seeds",
                    [](const Arm& arm) { return !arm.method.generator->traits.changes_seeds; });
    require_true_controls(experiment, options);
  }

  bool reads_inputs() const override { return false; }
  AnalysisCost try_analyses(StudyContext& context, const Trial& trial, double /*findings*/,
                            JobInput& job) const override {
    constexpr std::size_t kLeastSeeds = 32;
    const auto repetitions = static_cast<double>(context.experiment.repetitions);
    AnalysisCost cost;
    for (std::size_t model = 0; model < trial.models.size(); ++model) {
      std::size_t columns = 0;
      cost.seconds +=
          repetitions * seconds_for(trial.seeds->size(), kLeastSeeds, [&](std::size_t count) {
            Table scores;
            add_scores(scores, {{"model", trial.models[model]->name}, {"repetition", 0}},
                       score_seeds(context.engine, trial, count, model, job));
            columns = scores.columns.size();
          });
      cost.table_bytes +=
          repetitions * static_cast<double>(trial.seeds->size() * columns * sizeof(double));
    }
    return cost;
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto results = context.engine.run(experiment.trials());
    std::vector<std::pair<std::size_t, std::size_t>> parts;  // a trial, and one of its models
    for (const auto& result : results) {
      for (std::size_t model = 0; model < result.trial.models.size(); ++model)
        parts.emplace_back(result.index, model);
    }
    const auto scored = context.queue.map<ScoredSeeds>(
        "ordering", equal_jobs(parts.size()), [&](const Job& job, JobInput& input) {
          const auto [trial, model] = parts[job.index];
          return score_seeds(context.engine, results[trial].trial, results[trial].tally.seeds,
                             model, input);
        });

    Table table{"prioritisation",
                "APFD: how early each order puts the mispredicted seeds",
                {"APFD is not normalised: 0.5 is chance, and the best is 1 less half the error "
                 "rate. Intervals are at 95%, over the mispredicted seeds.",
                 "ctm: by the items that a seed covers alone. cam: by those that it adds. Ties are "
                 "broken at random."}};
    Table scores{"scores", "Each seed's score under each order; the largest comes first"};
    Claims claims{experiment.published};
    std::vector<std::string> answer;
    for (const auto& group : by_arm(experiment, results, {})) {
      for (std::size_t model = 0; model < group.arm.models.size(); ++model) {
        const auto& name = group.trials.front().trial.models[model]->name;
        const auto label = group.label + Row{{"model", name}};
        std::vector<const ScoredSeeds*> repetitions;
        for (const auto& result : group.trials) {
          repetitions.push_back(
              &scored[std::ranges::lower_bound(parts, std::pair{result.index, model}) -
                      parts.begin()]);
          add_scores(scores, label + Row{{"repetition", result.trial.repetition}},
                     *repetitions.back());
        }
        std::vector<Sample> terms;
        for (const auto& order : repetitions.front()->orders) {
          const auto& own = terms.emplace_back(apfd_terms(repetitions, terms.size()));
          table.add(label + Row{{"order", order.order}} +
                    with_interval("apfd", mean(own), confidence_interval(own)));
        }
        const auto subject = subject_name(name, group.label);
        table.notes.push_back(
            fmt::format("{} mispredicts {} of the seeds.", subject, terms.front().size()));
        answer.push_back(
            judge_orders(group.arm, subject, repetitions.front()->orders, terms, claims));
      }
    }
    table.hints = {{"keys", columns_up_to(table, "order")}, {"across", "model"}, {"best", "apfd"}};
    scores.hints = {{"keys", columns_up_to(scores, "seed")}, {"detail", 1}};
    auto tables = claims.after({table, scores}, "the mispredicted seeds");
    tables.push_back(answer_table(answer));
    return tables;
  }
};

}  // namespace

std::unique_ptr<Study> make_prioritisation(Options& /*options*/) {
  return std::make_unique<Prioritisation>();
}

}  // namespace dxrun
