#include "study/outcomes/summary.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "study/replication/verdict.hpp"

namespace dxrun {
namespace {

// Puts the arm's setting in place of each {path}.
std::string with_settings(const std::string& text, const Arm& arm) {
  const auto open = text.find('{');
  const auto close = text.find('}', open);
  if (close == std::string::npos) return text;
  return text.substr(0, open) + arm.setting(text.substr(open + 1, close - open - 1)) +
         with_settings(text.substr(close + 1), arm);
}

bool share_one_measure(std::span<const Arm> arms) {
  return std::ranges::all_of(arms, [&](const Arm& arm) {
    return arm.measures.size() == 1 && arm.measures[0].label == arms[0].measures[0].label;
  });
}

bool exists_in(const Quantity& quantity, const ArmResults& group) {
  return quantity.need.is_met(group.arm, group.trials.front().trial);
}

}  // namespace

SummaryTable::SummaryTable(Options& options)
    : columns{options.texts("columns", {}, "quantities; none stands for the first table's")},
      blank_{options.text("name", {}, "the table's name in the result"),
             options.text("title", {}, "in which {PATH} stands for that setting"),
             options.texts("notes", {}, "beside the meanings of the columns")},
      rows_{options.choice("rows", "arm", {"arm", "measure", "model", "quantity"},
                           "what each arm has a row for")},
      ranges_{options.texts("ranges", {}, "quantities that are shown with their range")},
      plotted_{options.texts("plotted", {}, "quantities that a report plots against the key")},
      compared_{options.text("compared", "", "the quantity that published values are of")},
      medians_{options.flag("medians", false, "in place of means")} {
  auto& headings = options.table("headings");
  for (const auto& name : headings.keys()) headings_[name] = headings.text(name, {}, "");
}

std::string SummaryTable::heading_of(const std::string& name) const {
  return headings_.contains(name) ? headings_.at(name) : name;
}

Row SummaryTable::cells_of(const Outcomes& outcomes, const std::string& name,
                           const ArmResults& group, const Part& part, bool names_measures) const {
  const auto& quantity = outcomes.quantity(name);
  if (!exists_in(quantity, group)) return {};
  const auto heading = heading_of(name);
  if (quantity.summary != nullptr) return {{heading, quantity.summary(group.trials)}};
  const auto cells = [&](const std::string& column, const Part& of) {
    const auto sample = outcomes.sample(name, group, of);
    if (name == compared_) return compared_columns(group.arm, column, sample);
    if (contains(ranges_, name)) return mean_and_range(column, sample);
    return Row{{column, medians_ ? median(sample) : mean(sample)}};
  };
  if (quantity.kind != Quantity::Kind::kByMeasure || !names_measures) return cells(heading, part);
  Row row;
  for (std::size_t m = 0; const auto& measure : group.arm.measures)
    row = row + cells(heading + " " + measure.label, {m++});
  return row;
}

Table SummaryTable::make(const Outcomes& outcomes, const std::string& key) const {
  const auto& experiment = outcomes.experiment;
  auto table = blank_;
  table.title = with_settings(table.title, experiment.arms.front());
  const bool one_measure = share_one_measure(experiment.arms);
  Row label;
  for (const auto& name : columns) {
    const auto& quantity = outcomes.quantity(name);
    const auto exists = std::bind_front(exists_in, std::cref(quantity));
    if (std::ranges::none_of(outcomes.arms, exists)) continue;
    auto meaning = heading_of(name) + ": " + quantity.meaning;
    if (quantity.kind == Quantity::Kind::kByMeasure && rows_ == "arm" && one_measure)
      meaning += "; by " + experiment.arms[0].measures[0].label;
    if (table.name != kPublishedTable && !contains(table.notes, meaning + "."))
      table.notes.push_back(meaning + ".");
    for (const auto& group : outcomes.arms) {
      if (rows_ != "quantity" || !quantity.value || !exists(group)) continue;
      label = Row{{"quantity", heading_of(name)}} + group.label + quantity.keys;
      table.add(label + compared_columns(group.arm, "ours", outcomes.sample(name, group)));
    }
  }
  for (const auto& group : rows_ == "quantity" ? std::span<const ArmResults>{} : outcomes.arms) {
    for (const auto& part :
         rows_ == "arm" ? std::vector<Part>(1) : parts_of(group, rows_ == "model")) {
      Row cells;
      for (const auto& name : columns)
        cells = cells + cells_of(outcomes, name, group, part, rows_ == "arm" && !one_measure);
      label = group.label + part.keys;
      if (!cells.empty()) table.add(label + cells);
    }
  }
  std::vector<std::string> plotted;
  for (const auto& name : plotted_) {
    if (table.find(heading_of(name)) != nullptr) plotted.push_back(heading_of(name));
  }
  if (!plotted.empty()) table.hints = {{"x", column_for(key)}, {"y", join(plotted, "\n")}};
  auto compared = rows_ == "quantity" ? "ours" : heading_of(compared_);
  if (table.find(compared + "_min") == nullptr) compared.clear();
  finish_table(table, experiment, label, compared, medians_ ? "medians" : "mean and range");
  return table;
}

}  // namespace dxrun
