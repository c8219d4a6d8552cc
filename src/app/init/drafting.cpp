// Works out an experiment from a user's own models and inputs.

#include <cmath>

#include <fmt/format.h>

#include "app/init/draft.hpp"
#include "base/error.hpp"
#include "config/toml.hpp"
#include "data/input_kind.hpp"
#include "experiment/experiment.hpp"
#include "study/registry.hpp"

namespace dxrun {
namespace {

// --set takes the kind of input and its classes, the keys that choose a model's unit, output and
// tokens, and those of the split.
OnnxReading read_given_keys(const Arguments& arguments, Draft& draft, SurveyHints& hints,
                            Problems& problems) {
  constexpr std::array kOwnKeys{"unit", "tokenizer", "inputs", "max_tokens", "pooling"};
  Value own{Value::Entries{}, {"--set"}};
  for (const auto& text : arguments.settings) {
    problems.attempt([&] {
      const auto [key, value] = parse_setting(text);
      (key.starts_with("output") || contains(kOwnKeys, key) || path_within(key, "input")
           ? own
           : hints.split)
          .put_path(key, value);
    });
  }
  if (!arguments.label.empty()) hints.split.put("label_column", Value{arguments.label});
  if (!arguments.labels.empty())
    hints.split.put("labels", Value{fs::absolute(arguments.labels).string()});
  Options options{own, "", problems};
  OnnxReading asked{.output = output_form(options.choice("output", "auto", output_keys(), "")),
                    .output_name = options.text("output_name", "", "")};
  if (options.given("output_index"))
    asked.output_index = options.integer("output_index", {}, kNonNegative, "");
  if (options.given("unit")) {
    const auto unit = options.integer_or("stored", "unit", {}, kAtLeastOne, "");
    draft.unit = unit ? Value{*unit} : Value{};
  }
  auto& text = asked.text.emplace();
  text.read_keys(options);
  if (options.given("tokenizer")) {
    problems.attempt([&] {
      text.tokenizer = std::make_shared<const Tokenizer>(options.text("tokenizer", {}, ""));
    });
  }
  auto& input = options.table("input");
  hints.kind = read_input_kind(input);
  if (const auto* classes = input.raw("classes")) draft.classes = *classes;
  options.finish();
  return asked;
}

// A gate's candidate is a copy of its reference, and may lie elsewhere.
OnnxReading with_own_tokenizer(OnnxReading asked, const fs::path& file, const Draft& draft) {
  if (!asked.text || asked.text->tokenizer) return asked;
  asked.text->tokenizer = tokenizer_of(file);
  if (asked.text->tokenizer || !draft.is_gate || draft.models.empty()) return asked;
  if (const auto& first = draft.models.front().description->reading.text)
    asked.text->tokenizer = first->tokenizer;
  return asked;
}

// For models that take the values as the file stores them.
Value stored_unit(const Survey& inputs) {
  const auto* white = inputs.split.find("white");
  const double unit = white != nullptr ? InputSpace::kHigh / white->as_number().value_or(1) : 1;
  return unit == std::floor(unit) ? Value{static_cast<std::int64_t>(unit)} : Value{unit};
}

void add_hints(const OnnxFile& file, SurveyHints& hints) {
  if (hints.classes.empty()) hints.classes = file.classes();
  const auto columns = file.columns();
  const auto find = [=](const std::string& name) { return onnx::column_named(columns, name); };
  // A row of texts has no names, so any column may be in it.
  const bool all_text =
      contains(columns, "", &onnx::TakenColumn::name) && columns.front().type == onnx::Type::kText;
  hints.is_named = [=, earlier = hints.is_named](const std::string& name) {
    return earlier(name) || find(name).has_value();
  };
  hints.is_text = [=, earlier = hints.is_text](const std::string& name) {
    return all_text || earlier(name) ||
           find(name).value_or(onnx::TakenColumn{}).type == onnx::Type::kText;
  };
}

void check_classes(const Draft& draft, Problems& problems) {
  const auto& first = draft.models.front();
  for (const auto& other : draft.models) {
    const auto& ours = first.description->class_names;
    const auto& theirs = other.description->class_names;
    if (ours.empty() || theirs.empty() || ours == theirs) continue;
    problems.add(
        "{} names other classes than {}, or in another order, so their answers cannot be compared",
        other.file.string(), first.file.string());
  }
}

void check_width(const Draft& draft, const std::string& table, Problems& problems) {
  const auto& inputs = draft.inputs;
  for (const auto& model : draft.models) {
    const auto values = model.description->values();
    if (values == inputs.features.size() || !model.description->reading.features.empty()) continue;
    if (values == 0) {
      problems.add("{} takes images, but {} is a table", model.file.string(), table);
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

// Loading shows what the models give and which oracle fits, and the draft then states both. Its
// messages would point at the lines of a file that is not written.
void load_and_complete(Draft& draft, Problems& problems) {
  const auto place = draft.out.string() + ":";
  Problems own;
  const auto experiment =
      load_experiment("", parse_toml(draft.text(), draft.out), {}, studies(), own);
  if (experiment.domain && !experiment.arms.empty()) {
    draft.output = experiment.domain->output();
    draft.oracle = *experiment.arms.front().settings.find("oracle");
    draft.has_neurons = std::ranges::none_of(
        experiment.domain->models, [](const auto& model) { return model->graph.is_opaque(); });
    for (std::size_t i = 0; const auto& model : experiment.domain->models) {
      auto& entry = draft.models.at(i++);
      entry.keys.put("output", Value{model->output_key});
      entry.reasons["output"] = model->output_evidence;
    }
  }
  if (const auto* backend = own.empty() ? experiment.study->preferred_backend() : nullptr)
    own.attempt([&] { backend->require_runnable(experiment.domain->models); });
  for (auto problem : own.list()) {
    const bool is_open = experiment.domain && contains(experiment.domain->open_questions, problem);
    if (problem.starts_with(place)) problem.erase(0, problem.find(' ', place.size()) + 1);
    if (is_open) {
      draft.questions.push_back(problem.substr(problem.find(": ") + 2));
    } else {
      problems.add(problem);
    }
  }
}

}  // namespace

Draft draft_experiment(const Arguments& arguments, const fs::path& out, Problems& problems) {
  Draft draft{out, arguments.gate};
  SurveyHints hints;
  auto asked = read_given_keys(arguments, draft, hints, problems);
  std::vector<OnnxFile> files;
  for (const auto& name : arguments.names) {
    problems.attempt([&] {
      if (files.emplace_back(name).takes_tokens() && !hints.kind) hints.kind = InputKind::kText;
      if (hints.kind == InputKind::kText) return;
      const auto extents = files.back().input_extents();
      if (files.size() == 1) hints.values = elements_of(extents);
      add_hints(files.back(), hints);
    });
  }
  problems.attempt([&] { draft.inputs = survey_inputs(arguments.subject, hints); });
  problems.throw_if_any();
  asked.axes = draft.inputs.axes.extents;
  if (const auto given = draft.has_texts() ? std::nullopt : std::exchange(asked.text, {});
      given &&
      (given->tokenizer || given->max_tokens || !given->inputs.empty() || !given->pooling.empty()))
    problems.add(
        R"(tokenizer, inputs, max_tokens and pooling are for texts; set input.kind to "text")");
  if (draft.has_texts() && (draft.unit || !arguments.mean.empty() || !arguments.deviation.empty()))
    problems.add("texts have no unit, mean or std");
  for (std::size_t i = 0; i < files.size(); ++i) {
    problems.attempt([&] {
      const auto own = with_own_tokenizer(asked, arguments.names[i], draft);
      draft.models.push_back(
          {arguments.names[i], std::make_shared<const OnnxDescription>(files[i].describe(own))});
    });
  }
  files.clear();
  if (draft.unit && draft.unit->is_table()) draft.unit = stored_unit(draft.inputs);
  if (!draft.has_images() && draft.inputs.fits_images && !hints.kind && !arguments.mean.empty()) {
    problems.add(
        "{} holds no grey levels, so it looks standardised already. Save the images as they were "
        "before that or, for a tensor, set input.kind to \"tensor\"",
        arguments.subject);
  }
  problems.throw_if_any();

  // The draft's paths lead out of its folder.
  fs::create_directories(fs::absolute(out).parent_path());
  draft.doubts = choose_readings(draft, arguments, hints);
  take_warnings();  // of readings that were only tried
  check_classes(draft, problems);
  if (draft.inputs.kind == InputKind::kTable) check_width(draft, arguments.subject, problems);
  if (problems.empty()) load_and_complete(draft, problems);
  for (const auto& question : draft.questions) {
    if (arguments.format != "json") problems.add(question + ", as in --set output=values");
  }
  for (const auto& doubt : draft.doubts) {
    if (!problems.empty() && doubt.starts_with("no column")) problems.add(doubt);
  }
  problems.throw_if_any();
  return draft;
}

// A copy that clips the real inputs could pass on those of a smaller scale.
void require_pixel_scale(const Draft& draft, std::string_view example) {
  if (!draft.is_gate || !draft.assumes_pixel_scale) return;
  throw InputError{
      "nothing shows how the reference's pixels are scaled, and the verdict depends on it. Give "
      "its mean and std, or its unit: 255 for pixels from 0 to 1, and 1 for 0 to 255, as in {}",
      example};
}

}  // namespace dxrun
