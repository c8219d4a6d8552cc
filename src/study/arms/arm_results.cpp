#include "study/arms/arm_results.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/python_class.hpp"

namespace dxrun {
namespace {

std::size_t distinct(std::span<const Row> labels) {
  std::set<std::string> seen;
  for (const auto& label : labels) {
    std::string text;
    for (const auto& field : label) text += field.name + "=" + to_text(field.value) + "\n";
    seen.insert(text);
  }
  return seen.size();
}

std::vector<Row> with_column(std::vector<Row> labels, std::span<const Arm> arms,
                             const std::string& path, const std::string& column) {
  const auto has = [&](const Arm& arm) { return arm.settings.find_path(path) != nullptr; };
  if (std::ranges::none_of(arms, has)) return labels;
  for (std::size_t i = 0; i < arms.size(); ++i) {
    auto cell = has(arms[i]) ? to_cell(*arms[i].settings.find_path(path)) : Cell{kNoValue};
    // A plug-in goes by its label, or by its Python class.
    if (has(arms[i]) && path.ends_with(".name")) {
      const auto& options = *arms[i].settings.find_path(path.substr(0, path.rfind('.')));
      const auto* label = options.find("label");
      cell = label != nullptr ? to_cell(*label) : Cell{plug_in_name(options)};
    }
    labels[i].emplace_back(column, std::move(cell));
  }
  return labels;
}

// Without the "key=value" parts that [vary] has added, which would only repeat the columns.
std::string given_name(const Arm& arm) {
  const auto text = " " + arm.name;
  auto end = text.size();
  for (const auto& field : arm.varied) {
    auto keys = split(field.name, '.');
    keys.push_back(field.name);
    for (const auto& key : keys) end = std::min(end, text.find(" " + key + "="));
  }
  return end == 0 ? "" : text.substr(1, end - 1);
}

// Other columns may tell the rows apart, as by the options that only one generator has. But they
// do not say which plug-in a row is about.
std::vector<Row> with_plug_in_names(std::vector<Row> labels, std::span<const Arm> arms) {
  for (const std::string kind : {"generator", "constraint", "oracle", "guide", "validity"}) {
    const auto path = kind + ".name";
    std::map<std::string, std::string> by_name;
    const bool varies = std::ranges::any_of(arms, [&](const Arm& arm) {
      const auto name = arm.setting(path);
      return by_name.try_emplace(given_name(arm), name).first->second != name;
    });
    const auto shows = [&](const Field& field) { return field.name == kind || field.name == path; };
    if (varies && std::ranges::none_of(labels.front(), shows))
      labels = with_column(std::move(labels), arms, path, path);
  }
  return labels;
}

}  // namespace

std::string column_for(const std::string& path) {
  return path.ends_with(".name") ? path.substr(0, path.size() - 5) : split(path, '.').back();
}

std::vector<Row> arm_labels(std::span<const Arm> arms, const std::vector<std::string>& shown) {
  std::vector<Row> labels(arms.size());
  const auto is_named = [](const Arm& arm) {
    return arm.name != "default" && !given_name(arm).empty();
  };
  if (std::ranges::any_of(arms, is_named))
    labels = to_vector(arms, [](const Arm& arm) { return Row{{"arm", given_name(arm)}}; });
  for (const auto& path : shown) labels = with_column(labels, arms, path, column_for(path));
  std::set<std::string> varied;
  for (const auto& arm : arms) {
    for (const auto& field : arm.varied) {
      const auto* value = arm.settings.find_path(field.name);
      if (value == nullptr || !contains(labels.front(), field.name, &Field::name)) {
        varied.insert(field.name);
        continue;
      }
      // The column of a plug-in's name has its table's name, so that table goes by its options.
      for (const auto& [key, option] : value->entries()) varied.insert(field.name + "." + key);
    }
  }
  // Greedily, so that a key wins over the defaults that merely follow it.
  while (true) {
    auto best = labels;
    for (const auto& path : varied) {
      const auto wider = with_column(labels, arms, path, path);
      const bool names = path.ends_with(".name") && distinct(wider) > distinct(labels);
      if (distinct(wider) > distinct(best) || (names && distinct(wider) == distinct(best)))
        best = wider;
    }
    if (distinct(best) == distinct(labels)) return with_plug_in_names(labels, arms);
    labels = std::move(best);
  }
}

std::vector<ArmResults> by_arm(const Experiment& experiment, std::span<const TrialResult> results,
                               const std::vector<std::string>& shown) {
  const auto labels = arm_labels(experiment.arms, shown);
  const auto each = results.size() / labels.size();
  std::vector<ArmResults> groups;
  for (std::size_t i = 0; i < labels.size(); ++i)
    groups.push_back({experiment.arms[i], labels[i], results.subspan(i * each, each)});
  return groups;
}

std::vector<std::vector<std::size_t>> arms_along(std::span<const Arm> arms,
                                                 const std::string& path) {
  std::vector<std::vector<std::size_t>> sets;
  std::vector<Value> rests;
  for (std::size_t i = 0; i < arms.size(); ++i) {
    if (arms[i].settings.find_path(path) == nullptr) continue;
    auto rest = arms[i].settings;
    rest.put_path(path, Value{false});
    rest.erase("measure");  // it may follow the guide, and it changes no search
    const auto set =
        std::ranges::find_if(rests, [&](const Value& other) { return same_value(rest, other); }) -
        rests.begin();
    if (set == std::ssize(rests)) {
      rests.push_back(std::move(rest));
      sets.emplace_back();
    }
    sets[set].push_back(i);
  }
  return sets;
}

std::string describe(const Row& label, const std::string& path) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : label) {
    const auto text = to_text(value);
    if (text.empty() || name == path || name == column_for(path)) continue;
    parts.push_back(name == "arm" || name == "mode" ? text : name + " " + text);
  }
  return join(parts, ", ");
}

void note_spare_passes(std::span<const TrialResult> results, Table& table) {
  const auto count = std::ranges::count_if(results, [](const TrialResult& result) {
    const auto& budget = result.trial.budget;
    return budget.passes - result.tally.passes >= result.trial.least_passes() &&
           result.tally.steps < budget.steps;
  });
  if (count == 0) return;
  table.notes.push_back(fmt::format(
      "{} of {} trials ended with passes to spare, so costs are not equal; raise seeds.count.",
      count, results.size()));
}

bool spent_alike(std::span<const TrialResult> ours, std::span<const TrialResult> theirs) {
  return std::ranges::equal(ours, theirs, [](const TrialResult& a, const TrialResult& b) {
    const auto [less, more] = std::minmax(a.tally.passes, b.tally.passes);
    return more - less < a.trial.least_passes();
  });
}

std::string repetitions_of(const Experiment& experiment) {
  return fmt::format("{} repetition{}", experiment.repetitions,
                     experiment.repetitions == 1 ? "" : "s");
}

void finish_table(Table& table, const Experiment& experiment, const Row& label,
                  const std::string& compared, const std::string& average) {
  table.title += ": " + average + " over " + repetitions_of(experiment);
  table.hints.emplace_back("keys", join(to_vector(label, &Field::name), "\n"));
  if (!compared.empty()) table.hints.emplace_back("compared", compared);
}

double percent_guided(const TrialResult& result) {
  const bool counts =
      result.trial.method.guide && result.trial.method.guide->kind == Traits::Kind::kCount;
  return counts ? mean(sample_over(result.guided, &Score::covered))
                : 100 * mean(sample_over(result.guided, &Score::share));
}

double coverage_of(const TrialResult& result, std::size_t measure, SuiteKind suite,
                   std::optional<std::size_t> model) {
  const bool counts = result.trial.measuring.measures[measure].setup->kind == Traits::Kind::kCount;
  Sample by_model;
  for (std::size_t i = 0; i < result.coverage.size(); ++i) {
    const auto& row = result.coverage[i].at(measure);
    if (model.value_or(i) == i)
      by_model.push_back(counts ? row.covered[suite] : 100 * ratio(row.covered[suite], row.total));
  }
  return mean(by_model);
}

double coverage_gain(const TrialResult& ours, const TrialResult& baseline) {
  Sample gains;
  const auto& theirs = baseline.trial.models;
  for (std::size_t model = 0; model < ours.trial.models.size(); ++model) {
    const std::size_t same = std::ranges::find(theirs, ours.trial.models[model]) - theirs.begin();
    if (same == theirs.size() ||
        ours.trial.measuring.measures[0].label != baseline.trial.measuring.measures[0].label)
      continue;
    gains.push_back(coverage_of(ours, 0, kBoth, model) - coverage_of(baseline, 0, kBoth, same));
  }
  return mean(gains);
}

}  // namespace dxrun
