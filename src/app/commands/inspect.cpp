#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/progress_display.hpp"
#include "app/render.hpp"
#include "app/setup.hpp"
#include "base/text.hpp"
#include "experiment/domain/domain.hpp"
#include "experiment/domain/output_kind.hpp"
#include "model/entry.hpp"
#include "model/onnx/import.hpp"
#include "study/quality.hpp"

namespace dxrun {
namespace {

Table layers_of(const Model& model) {
  const auto& graph = model.graph;
  Table table{model.name,
              model.name + ", from " + (model.file.empty() ? "training here" : model.file)};
  if (!model.file.empty()) table.notes.push_back("SHA-256: " + model.sha256);
  const auto parameters_of = [&](TensorId id) {
    return graph[id].weights.size() + graph[id].bias.size();
  };
  std::set<TensorId> counted;
  for (const auto& layer : graph.layers()) counted.insert(layer.origin);
  for (TensorId next = 0; const auto& layer : graph.layers()) {
    // Those of a layer norm go to the layer after it.
    auto parameters = next <= layer.tensor ? parameters_of(layer.origin) : 0;
    for (; next <= layer.tensor; ++next)
      parameters += counted.contains(next) ? 0 : parameters_of(next);
    table.add({{"layer", layer.name},
               {"output", graph[layer.tensor].shape.text()},
               {"neurons", graph[layer.tensor].shape.channels},
               {"parameters", parameters}});
  }
  return table;
}

Row summary_of(const Model& model, const Row& further, const Backend& backend) {
  Row row{{"model", model.name},
          {"neurons", model.graph.neurons()},
          {"parameters", model.graph.parameters()}};
  row.insert(row.end(), further.begin(), further.end());
  row.emplace_back("backend", backend.name());
  return row;
}

std::string input_text(const OnnxDescription& found) {
  if (const auto& text = found.reading.text)
    return text->tokenizer ? fmt::format("texts of up to {} tokens", text->max_tokens.value_or(0))
                           : "texts";
  if (!found.reading.axes.empty())
    return fmt::format("tensors, here of {}", fmt::join(found.reading.axes, "x"));
  if (found.features > 0) return fmt::format("rows of {} features", found.features);
  const auto extent = [](int stated) { return stated == 0 ? "any" : std::to_string(stated); };
  const auto [channels, height, width] = found.image;
  auto text = fmt::format("images of height {}, width {} and {} channels, as {}", extent(height),
                          extent(width), extent(channels), found.reading.layout);
  return found.image.size() > 0 ? text : text + ", here " + found.graph[0].shape.text();
}

int inspect_file(const Communicator& world, const Arguments& arguments) {
  Problems problems;
  if (!arguments.settings.empty())
    problems.add("--set changes a domain, and an ONNX file has none");
  std::vector<Table> tables;
  problems.attempt([&] {
    const OnnxFile file{arguments.subject};
    const auto name = fs::path{arguments.subject}.stem().string();
    OnnxReading asked;
    if (file.takes_tokens()) asked.text = {tokenizer_of(arguments.subject)};
    auto found = file.describe(asked);
    const OutputSample no_inputs;
    Model read{.name = name,
               .sha256 = file.sha256(),
               .file = arguments.subject,
               .graph = std::move(found.graph),
               .signs = found.reading.signs};
    const auto key = decide_output(read, {}, [&]() -> auto& { return no_inputs; }).key;
    asked.output = output_form(key);
    found = file.describe(asked);
    auto& summary = tables.emplace_back("models", name + ": " + input_text(found));
    if (!found.binding->other_outputs.empty()) {
      summary.notes.push_back(fmt::format("This is its output {}; output_name can also choose {}.",
                                          found.reading.output_name,
                                          join(found.binding->other_outputs, ", ")));
    }
    read.graph = std::move(found.graph);
    read.binding = found.binding;
    const auto model = std::make_shared<const Model>(std::move(read));
    if (key.empty())
      summary.notes.push_back("In a search, " + output_is_required(*model) +
                              ". Labels may show it.");
    if (model->graph.is_foreign()) summary.notes.push_back(what_is_lost(*model));
    const auto gives = model->graph.output();
    const Row output{{"output", key.empty() ? gives.name() : key},
                     {gives.has_classes() ? "classes" : "values", gives.size}};
    summary.add(summary_of(*model, output, choose_backend(arguments.backend, {model})));
    tables.push_back(layers_of(*model));
  });
  world.agree(problems);
  if (world.is_root()) print_tables(tables, arguments.format, "");
  return kExitDone;
}

}  // namespace

int inspect_command(const Communicator& world, const Arguments& arguments) {
  const auto extension = lower_case(fs::path{arguments.subject}.extension().string());
  // The others are refused there, with the way to convert them.
  for (const auto* of_models :
       {".onnx", ".ort", ".tflite", ".keras", ".h5", ".pt", ".pth", ".pkl"}) {
    if (extension == of_models) return inspect_file(world, arguments);
  }

  const auto domain = set_up_domain(world, arguments, /*for_training=*/false);
  Problems problems;
  const Backend* backend = nullptr;
  problems.attempt([&] { backend = &choose_backend(arguments.backend, domain->models); });
  world.agree(problems);
  ProgressDisplay display;
  WorkQueue queue{world, std::ref(display)};
  domain->models = train_missing(*domain, std::move(domain->models), queue).models;
  if (!world.is_root()) return kExitDone;

  const auto split = domain->splits.held_out();
  const auto& data = *domain->splits.at(split);
  std::vector tables{Table{
      "models", fmt::format("{}: {}; {}", domain->name,
                            data.space().is_text() ? "texts" : "inputs of " + data.shape().text(),
                            quality_title(*domain->models.front(), data, split))}};
  for (const auto& model : domain->models) {
    tables.front().add(summary_of(*model, quality_of(*backend, model, data), *backend));
    tables.push_back(layers_of(*model));
  }
  print_tables(tables, arguments.format, domain->stand_ins.note);
  return kExitDone;
}

}  // namespace dxrun
