#include <algorithm>

#include "app/setup.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"
#include "experiment/places.hpp"
#include "study/registry.hpp"

namespace dxrun {
namespace {

// Anything that steered the search must stay, or the new /experiment would not lead to its
// findings.
void refuse_settings_of_the_search(const Arguments& arguments, const Experiment& experiment,
                                   Problems& problems) {
  const auto any_guide = [&](bool profiled) {
    return std::ranges::any_of(experiment.arms, [&](const Arm& arm) {
      return arm.method.guide && (!profiled || arm.method.guide->profiled);
    });
  };
  for (const auto& text : arguments.settings) {
    std::string key;
    if (!Problems{}.attempt([&] { key = parse_setting(text).key; })) continue;
    const auto table = key.substr(0, key.find('.'));
    if (table == "neurons" || table == "profile") {
      if (!any_guide(table == "profile")) continue;
      problems.add(
          "--set: {0}: the guide searched by it; give it to a measure, as in "
          "measure=[{{name=\"kmnc\", {1}={{...}}}}]",
          key, table);
    } else if (table != "measure" && table != "study") {
      problems.add(
          "--set: {}: would need a new search; set only measure, neurons, profile or study", key);
    }
  }
}

// Adds what a setting gives as `file`, at any depth.
void add_named_files(const std::string& key, const Value& value, std::vector<fs::path>& files) {
  if (const auto* text = value.as<std::string>(); text != nullptr && ("." + key).ends_with(".file"))
    files.emplace_back(*text);
  for (const auto& entry : value.entries()) add_named_files(entry.key, entry.value, files);
  if (const auto* items = value.as<Value::Array>()) {
    for (const auto& item : *items) add_named_files(key, item, files);
  }
}

std::vector<fs::path> files_named_by(const Arguments& arguments) {
  std::vector<fs::path> files;
  for (const auto& text : arguments.settings) {
    Problems{}.attempt([&] {
      const auto setting = parse_setting(text);
      add_named_files(setting.key, setting.value, files);
    });
  }
  return files;
}

bool has_files_of(const ResultReader& result, const Domain& domain) {
  const auto models = result.table("/models");
  for (std::size_t row = 0; row < models.rows(); ++row) {
    if (!models.texts("file")[row].empty() &&
        std::ranges::count(domain.models, models.texts("sha256")[row], &Model::sha256) == 0)
      return false;
  }
  const auto data = result.table("/data");
  const auto now = domain.splits.table();
  for (std::size_t row = 0; row < now.rows(); ++row) {
    if (std::ranges::count(data.texts("split"), now.texts("split")[row]) > 0 &&
        std::ranges::count(data.texts("sha256"), now.texts("sha256")[row]) == 0)
      return false;
  }
  return true;
}

// An older search may have given a column values that it now keeps out. Copied into a result with
// the present columns, such findings would not replay.
void require_present_levels(const ResultReader& result, const InputSpace& space) {
  if (!space.features || std::ranges::none_of(*space.features, &Feature::is_category)) return;
  result.for_each_finding([&](std::size_t /*trial*/, const Finding& finding) {
    auto cells = finding.twin.changes;
    if (!finding.input.empty()) {
      for (const float held : result.space().decode(finding.input))
        cells.push_back(
            {static_cast<std::uint32_t>(cells.size() - finding.twin.changes.size()), held});
    }
    for (const auto& [i, held] : cells) {
      const auto& feature = space.features->at(i);
      if (!feature.is_category() || feature.is_gap(held) || feature.nearest_level(held) == held)
        continue;
      throw InputError{
          "{} has findings in which {} is {}, a value that the data lacks; run the experiment "
          "again",
          result.path().string(), feature.name, held};
    }
  });
}

// Where the files in their old places have changed, copies near the result may still be right.
Experiment load_stored(const ResultReader& result, const Arguments& arguments, Problems& problems) {
  const auto stored = parse_toml(result.experiment(), arguments.subject + ":/experiment");
  const auto load = [&](bool copied, Problems& found) {
    return load_experiment(result.attribute("name"),
                           with_present_places(stored, result.path(), copied), arguments.settings,
                           studies(), found);
  };
  Problems found;
  auto experiment = load(/*copied=*/false, found);
  if (!found.empty() || !has_files_of(result, *experiment.domain)) {
    Problems of_copy;
    auto copy = load(/*copied=*/true, of_copy);
    if (of_copy.empty() && has_files_of(result, *copy.domain)) return copy;
  }
  for (const auto& problem : found.list()) problems.add(problem);
  return experiment;
}

}  // namespace

int measure_command(const Communicator& world, const Arguments& given) {
  Problems problems;
  if (given.force) reserve_for_output(given.out);
  std::optional<ResultReader> source;
  problems.attempt([&] {
    require_not_output(given.subject);
    source.emplace(given.subject);
  });
  world.agree(problems);

  if (!given.run_python) run_only_python_files(files_named_by(given));
  auto arguments = given;
  Experiment experiment;
  std::string digest;
  problems.attempt([&] {
    if (!source) return;
    if (arguments.backend == "auto") arguments.backend = source->attribute("backend");
    digest = source->attribute("digest");
    experiment = load_stored(*source, arguments, problems);
    if (!experiment.domain) return;
    if (problems.empty()) require_present_levels(*source, experiment.domain->space);
    const auto& note = experiment.domain->stand_ins.note;
    if (note == source->attribute("stand_in_note")) return;
    problems.add(
        "{} was searched {} stand-ins, and this run would be made {} them; check DXRUN_DATA",
        given.subject, source->attribute("stand_in") == "1" ? "on" : "without",
        note.empty() ? "without" : "on");
  });
  if (experiment.study && experiment.study->reads_raw_inputs())
    problems.add(
        "this study needs inputs as the search saw them, which a result does not keep; set another "
        "study");
  refuse_settings_of_the_search(arguments, experiment, problems);
  auto setup = set_up(world, arguments, std::move(experiment), digest, problems);
  return carry_out(world, arguments, setup, source ? &*source : nullptr);
}

}  // namespace dxrun
