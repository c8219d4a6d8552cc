// Writes an experiment for a user's own models and inputs, with each assumption in a comment.

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "app/commands.hpp"
#include "config/toml.hpp"
#include "data/survey.hpp"
#include "experiment/experiment.hpp"
#include "model/onnx/import.hpp"
#include "study/registry.hpp"

namespace dxrun {
namespace {

constexpr int kUsualSide = 224;
constexpr std::size_t kUsualSeeds = 200;

struct Candidate {
  fs::path file;
  OnnxDescription description;
};

std::string toml_text(const std::string& text) { return to_inline_toml(Value{text}); }

class Draft {
 public:
  Draft(const fs::path& out, std::vector<Candidate> models, Survey inputs)
      : folder_{fs::weakly_canonical(fs::absolute(out).parent_path())},
        models_{std::move(models)},
        inputs_{std::move(inputs)} {}

  std::string text() && {
    text_ =
        "# Written by dxrun init. Each comment marks an assumption: check it before you trust a "
        "finding.\n";
    write_search();
    section("domain.input");
    if (inputs_.is_table) {
      write_features();
    } else {
      write_images();
    }
    write_split();
    for (const auto& model : models_) write_model(model);
    return std::move(text_);
  }

 private:
  void section(const std::string& name) { text_ += "\n[" + name + "]\n"; }
  template <class Text>
  void key(const std::string& name, const Text& value, std::string why = "") {
    std::ranges::replace_if(
        why, [](unsigned char letter) { return letter < ' ' || letter == 127; }, ' ');
    text_ += fmt::format("{} = {}{}\n", name, value, why.empty() ? "" : "  # " + why);
  }
  std::string path_of(const fs::path& path) const {
    const auto whole = fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename();
    return toml_text(whole.lexically_proximate(folder_));
  }
  bool regression() const { return models_.front().description.classes == 0; }

  void write_search() {
    section("seeds");
    key("count", std::min(kUsualSeeds, inputs_.rows),
        fmt::format("of {}, drawn at random; or \"all\"", inputs_.rows));
    section("generator");
    key("name", toml_text("auto"));
    key("passes", 300, "the most for each seed: one model on one input, forward or backward");
    section("constraint");
    if (inputs_.is_table) {
      key("name", toml_text("features"), "any change that the rules below allow");
    } else {
      key("name", toml_text("linf"));
      key("epsilon", 0.032, "8 grey levels are assumed not to change what an image shows");
    }
    section("oracle");
    const bool alone = models_.size() == 1;
    if (regression()) {
      key("name", toml_text("gap"));
      key("against", toml_text(alone ? "seed" : "models"));
      key("threshold", 0.2, "a gap that matters, in the models' own unit");
    } else {
      key("name", toml_text(alone ? "changed" : "disagree"),
          alone ? "the model's class is not the one that it gave the seed"
                : "the models' classes differ");
      key("margin", "0.0", "raise it to keep near-ties between logits out");
    }
    section("guide");
    key("name", toml_text("none"));
    section("[measure]");
    key("name", toml_text("nc"));
    key("threshold", 0.5);
  }

  void write_labels() {
    if (regression() && !inputs_.labels.empty())
      key("regression", true, "the models give one value");
    if (inputs_.classes.empty()) return;
    Value::Array names;
    for (const auto& name : inputs_.classes) names.push_back(Value{name});
    key("classes", to_inline_toml(Value{names}), "assumed to be the order of the models' outputs");
  }

  // The largest that a model fixes, or else the files' own where they all have one.
  void choose_shape() {
    const auto seen = inputs_.sizes.front().shape;
    shape_ = {0, 0, 0};
    for (const auto& model : models_) {
      const auto own = model.description.image;
      if (own.area() > shape_.area()) shape_ = {shape_.channels, own.height, own.width};
      if (own.channels != 0) shape_.channels = own.channels;
    }
    from_models_ = shape_.area() > 0;
    const bool alike = std::ranges::all_of(inputs_.sizes, [&](const auto& size) {
      return size.shape.height == seen.height && size.shape.width == seen.width;
    });
    if (!from_models_)
      shape_ = {shape_.channels, alike ? seen.height : kUsualSide, alike ? seen.width : kUsualSide};
    if (shape_.channels == 0) shape_.channels = seen.channels < 3 ? 1 : 3;
    resizes_ = !alike || seen.height != shape_.height || seen.width != shape_.width;
  }

  void write_images() {
    choose_shape();
    key("height", shape_.height,
        from_models_ ? "from the models" : "the models leave the size open");
    key("width", shape_.width);
    key("channels", shape_.channels);
    key("unit", 255, "the models are assumed to take pixels scaled to 0-1; write 1 for 0-255");
    if (resizes_) {
      const bool square = shape_.height == shape_.width;
      key("resize", square ? std::to_string(shape_.height) : toml_text("stretch"),
          square
              ? "the shorter side, and then the centre is cropped; ImageNet models often want 256"
              : "to the height and width above");
      key("filter", toml_text("bilinear"), R"(or "bicubic" or "nearest", as in training)");
    }
    write_labels();
  }

  void write_features() {
    Value::Array names;
    for (const auto& column : inputs_.features) names.push_back(Value{column.name});
    key("features", to_inline_toml(Value{names}),
        "assumed to be the order in which the models take them");
    write_labels();
    text_ +=
        "\n# Bounds and kinds are as seen in the data, and scale is the standard deviation. For a "
        "feature\n"
        "# that must not change, or only rise, write change = \"frozen\" or \"increase\".\nrules = "
        "[\n";
    for (const auto& column : inputs_.features) {
      const auto bounds =
          fmt::format("low = {}, high = {}, integer = {}", static_cast<float>(column.low),
                      static_cast<float>(column.high), column.whole);
      text_ += fmt::format("  {{match = {}, {}, scale = {:.4g}, change = \"free\"}},\n",
                           toml_text(column.name), column.binary() ? "binary = true" : bounds,
                           column.deviation > 0 ? column.deviation : 1);
    }
    text_ += "]\n";
  }

  void write_split() {
    text_ += fmt::format("\n# {} inputs, {}.", inputs_.rows,
                         inputs_.labels.empty() ? "unlabelled" : "labelled");
    section("domain.splits.test");
    for (const auto& [name, value] : inputs_.split.entries()) {
      const auto guess =
          std::ranges::find(inputs_.guesses, name, [](const auto& one) { return one.first; });
      const bool is_path = name == "images" || name == "table" || name == "labels";
      key(name, is_path ? path_of(*value.as<std::string>()) : to_inline_toml(value),
          guess != inputs_.guesses.end() ? guess->second : "");
    }
  }

  void write_model(const Candidate& model) {
    const auto& description = model.description;
    const auto stem = model.file.stem().string();
    auto name = stem.empty() || stem.front() == '.' ? "model" : stem;
    for (int copy = 2; !names_.insert(name).second; ++copy) name = fmt::format("{}_{}", stem, copy);
    section("[domain.models]");
    key("name", toml_text(name));
    key("file", path_of(model.file));
    key("output", toml_text(description.reading.output), "as its last operators suggest");
    if (!inputs_.is_table) {
      key("layout", toml_text(description.reading.layout), "as its input's shape suggests");
      if (const auto own = description.image;
          own.area() > 0 && (own.height != shape_.height || own.width != shape_.width))
        key("resize", fmt::format("[{}, {}]", own.height, own.width),
            "it takes another size than the inputs have");
      if (shape_.channels == 3) key("channel_order", toml_text("rgb"), "or \"bgr\"");
    }
    const bool colour = !inputs_.is_table && shape_.channels == 3;
    key("mean", "0.0",
        colour ? "none is assumed; ImageNet models often want [0.485, 0.456, 0.406]"
               : "none is assumed; one number, or a list");
    key("std", "1.0", colour ? "and then [0.229, 0.224, 0.225]" : "");
  }

  fs::path folder_;
  std::vector<Candidate> models_;
  Survey inputs_;
  Shape shape_;
  bool from_models_ = false;
  bool resizes_ = false;
  std::set<std::string> names_;
  std::string text_;
};

}  // namespace

int init_command(const Arguments& arguments) {
  const fs::path out = arguments.out.empty() ? "experiment.toml" : arguments.out;
  Problems problems;
  problems.attempt([&] { require_writable(out); });
  if (is_present(out) && !arguments.force)
    problems.add(out.string() + " exists; give another --out, or replace it with --force");
  std::vector<Candidate> models;
  for (const auto& file : arguments.names)
    problems.attempt([&] { models.push_back({file, describe_onnx(file)}); });
  Survey inputs;
  problems.attempt([&] {
    inputs =
        survey_inputs(arguments.subject, models.empty() ? 0 : models.front().description.features);
  });
  problems.throw_if_any();
  for (const auto& [file, description] : models) {
    if (inputs.is_table && description.features == 0)
      problems.add(
          fmt::format("{} takes images, but {} is a table", file.string(), arguments.subject));
  }
  problems.throw_if_any();

  const auto text = Draft{out, std::move(models), std::move(inputs)}.text();
  PendingFile file{out};
  write_file(file.temporary(), text);
  file.commit();
  // A draft that does not load is kept, since a key or two usually mend it.
  load_experiment(out, {}, studies(), problems);
  if (!problems.empty())
    problems.add(out.string() + " was written, and needs these mended before it runs");
  problems.throw_if_any();
  fmt::print("Wrote {0}. Check the assumptions in its comments, and then run: dxrun {0}\n",
             out.string());
  return kExitDone;
}

}  // namespace dxrun
