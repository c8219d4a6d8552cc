#include "study/gate/gate_tables.hpp"

#include <cmath>

#include <fmt/format.h>

#include "model/answer_text.hpp"

namespace dxrun {
namespace {

Row summary_of(const Condition& condition, OutputSpec output) {
  Row row{{"condition", condition.name}, {"inputs", condition.inputs.size()}};
  const Estimates estimates{condition.inputs, 1};
  const auto add = [&](const std::string& name, const Estimate& estimate) {
    const auto [low, high] = estimate.interval;
    row = row + with_interval(name, estimate.value,
                              {std::floor(10 * low) / 10, std::ceil(10 * high) / 10});
  };
  const auto add_mean = [&](const char* name, double Errors::* error, double Errors::* scale) {
    const double value = estimates.mean_error(error, scale).value;
    if (!std::isnan(value)) row.emplace_back(name, std::round(100 * value) / 100);
  };
  if (output.has_classes() && estimates.is_labelled()) {
    add("reference_accuracy", estimates.accuracy(&Errors::reference_loss));
    add("accuracy", estimates.accuracy(&Errors::loss));
    add("regressions", estimates.share(&Agreement::is_regression));
  }
  if (output.is_discrete()) {
    add("disagreement",
        estimates.share([](const auto& one) { return one.differs() || !one.candidate_is_finite; }));
    add("near_ties", estimates.share(&Agreement::is_near_tie));
  }
  add_mean("probabilities", &Errors::probabilities, nullptr);
  add_mean("logits", &Errors::logits, &Errors::logit_scale);
  add_mean("values", &Errors::values, nullptr);
  add_mean("direction", &Errors::direction, nullptr);
  add_mean("length", &Errors::length, &Errors::reference_length);
  if (output.kind == OutputKind::kEmbedding)
    add("neighbours", estimates.share(&Agreement::loses_neighbour));
  add("confident", estimates.share(&Agreement::is_confident));
  return row + Row{{"verdict", condition.verdict()}};
}

Table summary_table(const Trial& trial) {
  const auto output = trial.models.front()->graph.output();
  Table table{"gate", fmt::format("Against {}, in percent, with 95% intervals",
                                  trial.models.front()->name)};
  table.hints = {{"keys", "candidate\ncondition"}};
  auto& notes = table.notes;
  if (output.is_discrete()) {
    notes.push_back(fmt::format(
        "{}near_ties: disagreements in which neither model leads by {:g} logits. confident: those "
        "in which both do.",
        output.has_classes() && trial.data->labelled()
            ? "regressions: only the reference is right. "
            : "",
        trial.method.oracle->slack()));
    notes.emplace_back(
        "probabilities and logits: the mean of each input's largest error, in points and in "
        "percent of the logits' scale.");
  } else if (output.kind == OutputKind::kValues) {
    notes.emplace_back(
        "values: the mean of each input's largest error, in percent of that value's standard "
        "deviation. confident: some error is over oracle.threshold.");
  } else {
    notes.emplace_back(
        "direction: 1 less the cosine. length: its error. neighbours: the nearest is a distant one "
        "to the reference. confident: the two are over oracle.threshold apart.");
  }
  return table;
}

std::string answer_to(const Trial& trial, const Scores& scores) {
  if (!all_finite(scores)) return "not finite";
  std::vector<float> answer;
  trial.method.oracle->comparison->add_answer(scores, answer);
  const auto output = trial.models.front()->graph.output();
  if (output.is_discrete()) {
    auto text = answer_text(trial.method.space, output.kind, answer);
    if (!output.has_classes()) return text;
    double sum = 0;
    for (const float logit : scores) sum += std::exp(logit - std::ranges::max(scores));
    return fmt::format("{} ({:.0f}%)", text, 100 / sum);
  }
  constexpr std::size_t kMostValues = 3;
  const auto shown = to_vector(std::span{answer}.first(std::min(kMostValues, answer.size())),
                               [](float value) { return fmt::format("{:.5g}", value); });
  return join(shown, ", ") + (answer.size() > kMostValues ? ", ..." : "");
}

Row input_row(const Trial& trial, const SampledOutput& one, bool names_inputs) {
  const auto& data = *trial.data;
  Row row{{"row", one.row}};
  if (names_inputs && !data.name(one.row).empty()) row.emplace_back("name", data.name(one.row));
  if (names_inputs && data.labelled())
    row.emplace_back("label", class_text(data.space(), static_cast<float>(data.value(one.row))));
  return row + Row{{"reference_gives", answer_to(trial, one.reference)},
                   {"candidate_gives", answer_to(trial, one.candidate)}};
}

}  // namespace

std::vector<Table> gate_tables(std::span<const Assessment> candidates, bool names_inputs) {
  auto summary = summary_table(candidates.front().trial);
  Table checks{"gate_checks", "Each check against its limit, in percent"};
  checks.hints = {{"keys", "candidate\ncondition\ncheck"},
                  {"checks", "candidate\ncondition\ncheck"},
                  {"detail", 1}};
  Table inputs{"gate_inputs", "The real inputs on which the two differ most"};
  inputs.hints = {{"keys", "candidate\nrow"}};
  Table slices{"gate_slices", "The worst classes and groups, and the percentage that changed"};
  slices.hints = {{"keys", "candidate\ncheck\nslice"}};
  Table layers{"gate_layers", "Signal to noise at each layer, in decibels"};
  layers.hints = {{"keys", "candidate\nlayer"}, {"detail", 1}};
  for (const auto& found : candidates) {
    const auto& trial = found.trial;
    const Row own{{"candidate", trial.models.back()->name}};
    for (const auto& condition : found.conditions) {
      summary.add(own + summary_of(condition, trial.models.front()->graph.output()));
      for (const auto& check : condition.checks) {
        checks.add(
            own + Row{{"condition", condition.name}, {"check", check.name}} +
            with_interval("value", check.estimate.value, check.estimate.interval) +
            Row{{"limit", check.limit}, {"verdict", check.verdict}, {"reason", check.reason}});
      }
      for (const auto& row : condition.slices) slices.add(own + row);
    }
    for (const auto& one : found.worst) inputs.add(own + input_row(trial, one, names_inputs));
    if (const auto place = found.layers.at_fault) {
      layers.notes.push_back(fmt::format("{} first parts from the reference at {:?}.",
                                         trial.models.back()->name,
                                         to_text(found.layers.rows[*place].front().value)));
    }
    for (const auto& row : found.layers.rows) layers.add(own + row);
  }
  const auto has = [&](Condition::Kind kind) {
    return std::ranges::any_of(candidates, [&](const Assessment& found) {
      return contains(found.conditions, kind, &Condition::kind);
    });
  };
  if (has(Condition::Kind::kCorrupted))
    summary.notes.emplace_back(
        "The number behind a corruption is its severity: a blur's window in pixels, grey levels of "
        "noise or brightness, degrees, or JPEG's quality.");
  if (has(Condition::Kind::kSearch))
    summary.notes.emplace_back(
        "search: each input is replaced by a confident disagreement near it, where one was found.");
  std::vector tables{summary, checks, inputs, slices, layers};
  std::erase_if(tables, [](const Table& table) { return table.rows() == 0; });
  return tables;
}

}  // namespace dxrun
