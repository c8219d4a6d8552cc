#include "model/entry.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "config/toml.hpp"
#include "model/layers.hpp"
#include "model/text/text_model.hpp"

namespace dxrun {
namespace {

// Whether a key holds any other number than the one that changes nothing.
bool departs_from(double neutral, const std::optional<Value>& key) {
  if (!key) return false;
  const auto* list = key->as<Value::Array>();
  return std::ranges::any_of(list != nullptr ? std::span{*list} : std::span{&*key, 1},
                             [&](const Value& one) { return one.as_number() != neutral; });
}

void require_numbers(Options& options, const InputSpace& space) {
  if (space.is_text())
    options.reject("layers", "take numbers; a model of text must be an ONNX file");
  if (!space.features) return;
  for (const auto& feature : *space.features) {
    if (feature.needs_doubles) onnx::warn_of_rounding(feature);
    if (feature.is_text())
      return options.reject("layers",
                            "take numbers, and the column {:?} holds text. Write it as numbers or, "
                            "if it is no feature, name it in label_column or ignore",
                            feature.name);
    if (feature.has_gaps)
      return options.reject("layers",
                            "cannot take missing cells, and the column {:?} has some. Fill them "
                            "in, or say in the split what they become, as in missing = 0",
                            feature.name);
  }
}

}  // namespace

ModelEntry::ModelEntry(Options& options, std::string name, const InputSpace& space,
                       const Catalogue& catalogue)
    : model{.name = std::move(name)}, options_{&options} {
  const auto before = options.problems().list().size();
  const auto key = options.choice("output", "auto", output_keys(), "what it gives");
  precision_ = read_precision(options);
  if (options.has("file")) {
    options.set_owner("an ONNX model");
    read_onnx(space, catalogue);
  } else {
    options.raw("file");
    if (options.raw("weights") != nullptr)
      weights_.emplace(options, "weights", "a Keras weight file", catalogue);
    model.graph = read_layers(options, space);
    require_numbers(options, space);
    const auto& last = model.graph[model.graph.last()];
    model.signs = {.softmax = last.op == Op::kSoftmax || last.applies(Function::kLog),
                   .regressor = last.shape.size() == 1,
                   .trained_here = !weights_};
  }
  set_output(key);
  options.finish();
  sound_ = options.problems().list().size() == before;
}

void ModelEntry::read_onnx(const InputSpace& space, const Catalogue& catalogue) {
  auto& options = *options_;
  const auto& file = file_.emplace(options, "file", "an ONNX file", catalogue);
  model.file = file.name();
  file.attempt(options.problems(), [&](const fs::path& path) {
    constexpr std::uintmax_t kLargeFileBytes = 32'000'000;
    std::error_code unknown;
    if (fs::file_size(path, unknown) > kLargeFileBytes) turn_ = std::make_unique<LoadingTurn>();
    onnx_.emplace(path);
  });
  if (space.is_text()) {
    model.graph = Graph{space.shape};
    read_text_keys(catalogue);
  } else {
    read_number_keys(space);
  }
  reading_.output_name = options.text("output_name", "", "which of several outputs is tested");
  if (options.given("output_index"))
    reading_.output_index =
        options.integer("output_index", {}, kNonNegative, "which of its values is tested");
}

void ModelEntry::read_text_keys(const Catalogue& catalogue) {
  auto& options = *options_;
  auto& text = reading_.text.emplace();
  if (onnx_ && onnx_->takes_a_string()) return;
  if (const auto beside = onnx_ && file_ ? tokenizer_beside(file_->path()) : std::nullopt) {
    const auto path = (fs::path{model.file}.parent_path() / *beside).lexically_normal();
    options.supply("tokenizer", Value{path.string(), options.where("file")});
  }
  if (options.given("tokenizer")) {
    const auto& file = tokenizer_.emplace(options, "tokenizer", "a tokenizer.json", catalogue);
    const auto read = [&](const fs::path& path) {
      text.tokenizer = std::make_shared<const Tokenizer>(path);
    };
    if (onnx_ && !file.attempt(options.problems(), read)) onnx_.reset();
  }
  text.read_keys(options);
}

void ModelEntry::read_number_keys(const InputSpace& space) {
  auto& options = *options_;
  const auto integers = onnx_ ? onnx_->integer_input() : std::nullopt;
  const auto scale = onnx_ ? onnx_->input_scale() : std::nullopt;
  const bool standardises = options.has("mean") || options.has("std");
  if (integers && (!scale || scale->is_coarse() || (scale->centres_bytes() && !standardises)))
    options.supply("unit", Value{std::int64_t{1}});
  model.graph = read_preprocessing(options, space);
  if (integers && !scale && model.graph[kScaled].as<Division>().divisor > 1)
    options.reject("unit", "must be 1, since the model takes whole numbers");
  if (integers) onnx::append_integer_input(model.graph, *integers, scale);
  if (space.shape.area() > 1) {
    reading_.layout =
        options.choice("layout", "auto", {"auto", "nchw", "nhwc"}, "the order of its input's axes");
    if (reading_.layout == "auto") reading_.layout.clear();
  }
  reading_.features = to_vector(space.channel_rules(), &Feature::name);
  if (space.kind == InputKind::kTable) reading_.table = space.features;
  reading_.is_standardised = departs_from(1, options.preferred("unit")) ||
                             departs_from(0, options.preferred("mean")) ||
                             departs_from(1, options.preferred("std"));
  if (space.kind == InputKind::kTensor) reading_.axes = space.axes().extents;
}

void ModelEntry::append_onnx() {
  auto& options = *options_;
  const bool first = model.graph.layers().empty();
  model.graph = model.graph.preprocessing();
  reading_.output = output_form(model.output_key);
  if (!onnx_ || !file_ || !file_->attempt(options.problems(), [&](const fs::path& /*path*/) {
        onnx_->append_to(model, reading_);
      })) {
    model.graph = model.graph.preprocessing();
    sound_ = false;
    return;
  }
  const auto kind = model.graph.output().kind;
  if (kind != OutputKind::kUnknown && kind != OutputKind::kTags) onnx_.reset();
  if (can_round(model.graph)) {
    model.graph.reduce_to(precision_);
    if (precision_ != Precision::kFp32) model.binding.reset();
  } else if (first) {
    if (model.graph.is_foreign()) warn(what_is_lost(model));
    if (precision_ != Precision::kFp32) options.reject("precision", kCannotRound);
  }
  if (!reading_.layout.empty()) options.resolve("layout", reading_.layout);
  options.resolve("output_name", reading_.output_name);
  if (const auto* ports = token_ports_of(model)) {
    options.resolve("max_tokens", ports->max_tokens);
    if (!ports->pooling.empty() && !lacks_pooling()) options.resolve("pooling", ports->pooling);
  }
}

void ModelEntry::finish_layers() {
  auto& graph = model.graph;
  const auto form = output_form(model.output_key);
  graph.set_output_kind(form.kind);
  if (form.kind == OutputKind::kUnknown) return;
  const auto output = graph.output();
  if ((output.has_classes() ? output.size == 1 : model.signs.softmax) ||
      (form.probabilities && !model.signs.softmax) || (form.key == "value" && output.size > 1) ||
      (model.signs.trained_here && !output.fits_labels())) {
    options_->reject(
        "output", model.signs.trained_here
                      ? "does not fit these layers; dxrun trains two or more classes, or one value"
                      : "does not fit the last of the layers");
  }
  graph.reduce_to(precision_);
}

void ModelEntry::set_output(const std::string& key) {
  model.output_key = key;
  if (file_) {
    append_onnx();
  } else {
    finish_layers();
  }
  options_->resolve("output", key);
  auto coarsest = precision_;
  for (const auto& node : model.graph.nodes()) coarsest = std::max(coarsest, node.precision);
  if (coarsest != Precision::kFp32) model.noise = read_noise(*options_, coarsest);
  auto rest = options_->resolved();
  if (const auto* layers = rest.find("layers")) model.layers = to_inline_toml(*layers);
  for (const auto* other : {"name", "file", "weights", "layers"}) rest.erase(other);
  // The path starts at the model's folder, so that the two can be moved together.
  if (tokenizer_ && file_) {
    const auto folder = file_->path().parent_path();
    rest.put("tokenizer", Value{tokenizer_->path().lexically_proximate(folder).string()});
  }
  model.definition = to_inline_toml(rest);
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

float read_noise(Options& model, Precision precision) {
  // One step of that format for a logit from 8 to 16.
  const double usual = precision == Precision::kFp16 ? 0x1p-7 : 0x1p-4;
  return static_cast<float>(
      model.number("noise", usual, kNonNegative, "how far rounding may move a score"));
}

std::string what_is_lost(const Model& model) {
  if (model.binding->python)
    return fmt::format("{} runs as it is, in Python, since {}. It has {}.", model.name,
                       model.binding->unreadable,
                       model.graph.is_opaque() ? "no gradients and no neurons"
                                               : "gradients by autograd, and neurons by hooks");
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
  if (const auto* own = table.find("tokenizer");
      own != nullptr && own->as<std::string>() != nullptr) {
    const auto path = fs::path{model.file}.parent_path() / *own->as<std::string>();
    table.put("tokenizer", Value{path.lexically_normal().string(), {"/models"}});
  }
  if (!model.file.empty()) table.put(imported ? "file" : "weights", Value{model.file, {"/models"}});
  return table;
}

Model reduced_copy(const Model& source, std::string name, const std::string& precision,
                   float noise) {
  auto copy = source;
  copy.noise = noise;
  copy.name = std::move(name);
  if (can_round(copy.graph)) copy.binding.reset();  // otherwise it is being refused
  copy.graph.reduce_to(precision == "fp16" ? Precision::kFp16 : Precision::kBf16);
  auto rest = *parse_toml("rest = " + source.definition, "").find("rest");
  rest.put("precision", Value{precision});
  rest.put("noise", Value{static_cast<double>(noise)});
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
    throw InputError{"{}{} is not the file that the run used: its checksum differs", listed.file,
                     token_ports_of(model) != nullptr ? " or its tokenizer" : ""};
  problems.throw_if_any();
  if (listed.file.empty()) model.graph.set_flat_weights(weights);
  model.sha256 = listed.sha256;
  if (table.find("noise") == nullptr) model.noise = 0;  // its run allowed for none
  return std::move(model);
}

}  // namespace dxrun
