// Writes an experiment for a user's own models and inputs.

#include <fmt/format.h>

#include "app/init/readings.hpp"
#include "base/text.hpp"
#include "base/warnings.hpp"
#include "config/toml.hpp"
#include "experiment/experiment.hpp"
#include "study/registry.hpp"

namespace dxrun {
namespace {

// --set takes the keys that choose a model's unit and output, and those of the split.
OnnxReading read_given_keys(const Arguments& arguments, Draft& draft, Value& split,
                            Problems& problems) {
  Value of_models{Value::Entries{}, {"--set"}};
  for (const auto& text : arguments.settings) {
    problems.attempt([&] {
      const auto [key, value] = parse_setting(text);
      (key.starts_with("output") || key == "unit" ? of_models : split).put_path(key, value);
    });
  }
  if (!arguments.label.empty()) split.put("label_column", Value{arguments.label});
  Options options{of_models, "", problems};
  OnnxReading asked{.output_name = options.text("output_name", "", "")};
  if (options.given("output"))
    asked.output = options.choice("output", {}, {"logits", "probabilities", "value"}, "");
  if (options.given("output_index"))
    asked.output_index = options.integer("output_index", {}, kNonNegative, "");
  if (options.given("unit")) draft.unit = options.integer("unit", {}, kAtLeastOne, "");
  options.finish();
  return asked;
}

void check_classes(const Draft& draft, Problems& problems) {
  const auto& first = draft.models.front();
  for (const auto& other : draft.models) {
    const auto& ours = first.description->class_names;
    const auto& theirs = other.description->class_names;
    if (ours.empty() || theirs.empty() || ours == theirs) continue;
    problems.add(fmt::format(
        "{} names other classes than {}, or in another order, so their answers cannot be compared",
        other.file.string(), first.file.string()));
  }
}

void check_width(const Draft& draft, const std::string& table, Problems& problems) {
  const auto& inputs = draft.inputs;
  for (const auto& model : draft.models) {
    const auto values = model.description->values();
    if (values == inputs.features.size()) continue;
    if (values == 0) {
      problems.add(fmt::format("{} takes images, but {} is a table", model.file.string(), table));
      continue;
    }
    auto problem = fmt::format("{} takes {} values, but {} has {} features", model.file.string(),
                               values, table, inputs.features.size());
    if (values > inputs.features.size()) {
      if (const auto* ignored = inputs.split.find("ignore"))
        problem += fmt::format(". The columns {} were left out", to_inline_toml(*ignored));
      if (!inputs.label_column.empty())
        problem += fmt::format(". {:?} was taken for the labels", inputs.label_column);
      problem += ". A feature that is text must be coded as the numbers that the model takes";
    } else {
      problem += R"(. Name the labels with --label, and other columns as in --set 'ignore=["a"]')";
    }
    problems.add(problem);
  }
}

// Its messages would point at the lines of a file that is not written.
void check_that_it_loads(const Draft& draft, Problems& problems) {
  const auto place = draft.out.string() + ":";
  Problems own;
  own.attempt(
      [&] { load_experiment("", parse_toml(draft.text(), draft.out), {}, studies(), own); });
  for (auto problem : own.list()) {
    if (problem.starts_with(place)) problem.erase(0, problem.find(' ', place.size()) + 1);
    problems.add(problem);
  }
}

}  // namespace

int init_command(const Arguments& arguments) {
  Draft draft{arguments.out.empty() ? "experiment.toml" : arguments.out, arguments.gate};
  const auto& out = draft.out;
  Problems problems;
  problems.attempt([&] { require_writable(out); });
  if (is_present(out) && !arguments.force)
    problems.add(out.string() + " exists; give another --out, or replace it with --force");
  if (arguments.force) reserve_for_output(out);
  SurveyHints hints;
  const auto asked = read_given_keys(arguments, draft, hints.split, problems);
  for (const auto& file : arguments.names) {
    problems.attempt([&] {
      draft.models.push_back(
          {file, std::make_shared<const OnnxDescription>(OnnxFile{file}.describe(asked))});
    });
  }
  if (!draft.models.empty()) {
    const auto& first = *draft.models.front().description;
    hints.values = first.values();
    hints.needs_images = first.features == 0 && first.axes == 4;
  }
  problems.attempt([&] { draft.inputs = survey_inputs(arguments.subject, hints); });
  problems.throw_if_any();

  // The draft's paths lead out of its folder.
  fs::create_directories(fs::absolute(out).parent_path());
  const auto doubts = choose_readings(draft, arguments, hints);
  take_warnings();  // of readings that were only tried
  check_classes(draft, problems);
  if (draft.inputs.is_table) check_width(draft, arguments.subject, problems);
  if (problems.empty()) check_that_it_loads(draft, problems);
  for (const auto& doubt : doubts) {
    if (problems.empty()) {
      fmt::print("Not certain: {}.\n", doubt);
    } else if (doubt.starts_with("no column")) {
      problems.add(doubt);
    }
  }
  problems.throw_if_any();
  PendingFile file{out};
  write_file(file.temporary(), draft.text());
  file.commit();
  fmt::print("Wrote {0}. Check the assumptions in its comments, and then run: dxrun {0}\n",
             out.string());
  return kExitDone;
}

}  // namespace dxrun
