#include "model/entry.hpp"

#include <fmt/format.h>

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
    read_onnx(space, catalogue);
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

void ModelEntry::read_onnx(const InputSpace& space, const Catalogue& catalogue) {
  auto& options = *options_;
  const DataFile file{options, "file", "an ONNX file", catalogue};
  model.file = file.name();
  std::optional<OnnxFile> onnx;
  file.attempt(options.problems(), [&](const fs::path& path) { onnx.emplace(path); });
  const bool takes_integers = onnx && onnx->takes_integers();
  if (takes_integers) options.supply("unit", Value{std::int64_t{1}});
  model.graph = read_preprocessing(options, space);
  if (takes_integers && model.graph[kScaled].as<Division>().divisor > 1)
    options.reject("unit", "must be 1, since the model takes whole numbers");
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
  for (std::size_t i = 0; space.features && i < space.features->size(); ++i)
    reading.features.push_back((*space.features)[i].name);
  if (!onnx || !file.attempt(options.problems(),
                             [&](const fs::path& /*path*/) { onnx->append_to(model, reading); })) {
    model.graph = model.graph.preprocessing();
    return;
  }
  if (model.graph.is_opaque()) warn(what_is_lost(model));
  if (reading.multi_label && inferred) {
    warn(model.name +
         " ends in several sigmoids, which are read as rival classes. If it is multi-label, test "
         "one of them by its output_index; if not, write output = \"probabilities\"");
  }
  if (precision != Precision::kFp32 && model.graph.is_opaque()) {
    options.reject("precision", kCannotRound);
  } else if (precision != Precision::kFp32) {
    model.graph.reduce_to(precision);
    model.binding.reset();
  }
  if (!reading.layout.empty()) options.resolve("layout", reading.layout);
  options.resolve("output", reading.output);
  options.resolve("output_name", reading.output_name);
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

std::string what_is_lost(const Model& model) {
  return fmt::format(
      "{} runs on ONNX Runtime alone, so it has no gradients and no neurons. dxrun's own importer "
      "refuses it ({}).",
      model.name, model.binding->unreadable);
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
  if (!copy.graph.is_opaque()) copy.binding.reset();  // otherwise it is being refused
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
