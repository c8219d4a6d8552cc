#include "model/entry.hpp"

#include "base/sha256.hpp"
#include "base/warnings.hpp"
#include "config/toml.hpp"
#include "model/keras.hpp"
#include "model/layers.hpp"
#include "model/onnx/import.hpp"
#include "model/preprocessing.hpp"

namespace dxrun {

ModelEntry::ModelEntry(Options& options, std::string name, const InputSpace& space,
                       const Catalogue& catalogue)
    : model{.name = std::move(name)}, options_{&options} {
  const auto before = options.problems().list().size();
  if (options.has("file")) {
    options.set_owner("an ONNX model");
    model.graph = read_onnx(space, catalogue);
  } else {
    options.raw("file");
    if (options.raw("weights") != nullptr)
      weights_.emplace(options, "weights", "a Keras weight file", catalogue);
    model.graph = read_layers(options, space);
  }
  options.finish();
  sound_ = options.problems().list().size() == before;
  auto rest = options.resolved();
  if (const auto* layers = rest.find("layers")) model.layers = to_inline_toml(*layers);
  for (const auto* key : {"name", "file", "weights", "layers"}) rest.erase(key);
  model.definition = to_inline_toml(rest);
}

Graph ModelEntry::read_onnx(const InputSpace& space, const Catalogue& catalogue) {
  auto& options = *options_;
  const DataFile file{options, "file", "an ONNX file", catalogue};
  model.file = file.name();
  auto preprocessing = read_preprocessing(options, space);
  const auto choice = [&](const std::string& key, const std::vector<std::string>& choices,
                          std::string_view help) {
    const auto chosen = options.choice(key, "auto", choices, help);
    return chosen == "auto" ? "" : chosen;
  };
  OnnxReading reading{
      space.shape.area() > 1
          ? choice("layout", {"auto", "nchw", "nhwc"}, "the order of its input's axes")
          : "",
      choice("output", {"auto", "logits", "probabilities", "value"}, "what it gives"),
      options.text("output_name", "", "which of several outputs is tested")};
  if (options.given("output_index"))
    reading.output_index =
        options.integer("output_index", {}, kNonNegative, "which of its values is tested");
  const bool inferred = reading.output.empty();
  const auto precision = read_precision(options);
  auto graph = preprocessing;
  if (!file.attempt(options.problems(), [&](const fs::path& path) {
        model.sha256 = import_onnx(path, reading, graph);
      }))
    return preprocessing;
  if (reading.multi_label && inferred) {
    warn(model.name +
         " ends in several sigmoids, which are read as rival classes. If it is multi-label, test "
         "one of them by its output_index; if not, write output = \"probabilities\"");
  }
  graph.reduce_to(precision);
  if (!reading.layout.empty()) options.resolve("layout", reading.layout);
  options.resolve("output", reading.output);
  options.resolve("output_name", reading.output_name);
  return graph;
}

void ModelEntry::read_weights() {
  if (!weights_) return;
  model.file = weights_->name();
  weights_->attempt(options_->problems(), [&](const fs::path& path) {
    model.sha256 = sha256_of(read_file(path));
    if (sound_) read_keras_weights(path, model.graph);
  });
  model.graph.round_weights();
}

Value table_of(const Model& model) {
  const bool imported = model.layers.empty();
  const auto both = parse_toml(
      "rest = " + model.definition + (imported ? "" : "\nlayers = " + model.layers), "/models");
  auto table = *both.find("rest");
  if (!imported) table.put("layers", *both.find("layers"));
  if (!model.file.empty()) table.put(imported ? "file" : "weights", Value{model.file, {"/models"}});
  return table;
}

Model reduced_copy(const Model& source, std::string name, const std::string& precision) {
  auto copy = source;
  copy.name = std::move(name);
  copy.graph.reduce_to(precision == "fp16" ? Precision::kFp16 : Precision::kBf16);
  auto rest = *parse_toml("rest = " + source.definition, "").find("rest");
  rest.put("precision", Value{precision});
  copy.definition = to_inline_toml(rest);
  if (copy.file.empty()) copy.sha256 = copy.graph.content_hash();
  return copy;
}

Model restore_model(const Model& listed, const InputSpace& space, std::span<const float> weights) {
  const auto table = table_of(listed);
  if (!table.is_table()) throw InputError{"/models is damaged"};
  Problems problems;
  Options options{table, listed.name, problems};
  ModelEntry entry{options, listed.name, space, Catalogue{}};
  entry.read_weights();
  auto& model = entry.model;
  if (!model.sha256.empty() && model.sha256 != listed.sha256)
    throw InputError{listed.file + " is not the file that the run used: its checksum differs"};
  problems.throw_if_any();
  if (listed.file.empty()) model.graph.set_flat_weights(weights);
  model.sha256 = listed.sha256;
  return std::move(model);
}

}  // namespace dxrun
