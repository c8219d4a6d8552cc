#include "app/init/draft.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/ranges.hpp"
#include "config/encoding.hpp"
#include "config/toml.hpp"
#include "data/formats/numbers.hpp"

namespace dxrun {
namespace {

constexpr int kUsualSide = 224;
constexpr std::size_t kUsualSeeds = 200;

std::string toml_text(const std::string& text) { return to_inline_toml(Value{text}); }

bool all_of_size(const Survey& inputs, Shape shape) {
  return std::ranges::all_of(inputs.sizes, [&](const auto& size) {
    return size.shape.height == shape.height && size.shape.width == shape.width;
  });
}

class DraftWriter {
 public:
  explicit DraftWriter(const Draft& draft)
      : folder_{in_real_folder(draft.out).parent_path()},
        models_{draft.models},
        inputs_{draft.inputs},
        draft_{draft},
        shape_{draft.has_images() ? draft.image_shape() : Shape{}} {
    text_ =
        "# Written by dxrun init. Each comment marks an assumption: check it before you trust a "
        "finding.\n";
    if (draft.is_gate) {
      write_gate();
    } else {
      write_search();
    }
    section("domain.input");
    switch (inputs_.kind) {
      case InputKind::kImage:
        write_images();
        break;
      case InputKind::kTable:
        write_features();
        break;
      case InputKind::kTensor:
        write_tensors();
        break;
      case InputKind::kText:
        key("kind", toml_text("text"));
        write_labels();
    }
    write_split();
    for (const auto& model : models_) write_model(model);
  }

  const std::string& text() const { return text_; }
  const std::map<std::string, std::string>& comments() const { return comments_; }

 private:
  void section(const std::string& name) {
    text_ += "\n[" + name + "]\n";
    path_ = name;
  }
  template <class Text>
  void key(const std::string& name, const Text& value, std::string why = "") {
    std::ranges::replace_if(
        why, [](unsigned char letter) { return letter < ' ' || letter == 127; }, ' ');
    text_ += fmt::format("{} = {}{}\n", name, value, why.empty() ? "" : "  # " + why);
    if (!why.empty()) comments_[path_ + "." + name] = why;
  }
  std::string path_of(const fs::path& path) const {
    return toml_text(in_real_folder(path).lexically_proximate(folder_));
  }

  void write_gate() {
    section("study");
    key("name", toml_text("gate"),
        "the first model is the reference; `dxrun list` has the limits and their defaults");
  }

  void write_search() {
    section("seeds");
    key("count", std::min(kUsualSeeds, inputs_.rows),
        fmt::format("of {}, drawn at random; or \"all\"", inputs_.rows));
    section("generator");
    key("name", toml_text("auto"), "to search longer, add passes = 3000, the most for each seed");
    // A table's constraint follows the oracle, which the user may still change.
    if (draft_.has_texts()) {
      section("constraint");
      key("name", toml_text("words"),
          "typing errors and other spellings, in a fifth of the words, are assumed to keep the "
          "meaning");
    } else if (inputs_.kind != InputKind::kTable) {
      section("constraint");
      key("name", toml_text("linf"));
      key("epsilon", draft_.has_images() ? 0.032 : traits_of(inputs_.kind).small_change,
          draft_.has_images()
              ? "8 grey levels are assumed not to change what an image shows"
              : "so much of the scale below is assumed not to change what an input means");
    }
    write_oracle();
    section("guide");
    key("name", toml_text("none"));
    if (!draft_.has_neurons) return;
    section("[measure]");
    key("name", toml_text("nc"));
    key("threshold", 0.5);
  }

  void write_oracle() {
    const std::map<std::string, std::string> reasons{
        {"name", models_.size() == 1 ? "the model's answer is not the one that it gave the seed"
                                     : "the models' answers differ"},
        {"against", ""},
        {"margin", "raise it to keep near-ties between logits out"},
        {"threshold",
         "a fifth of the outputs' standard deviation; set the gap that matters, in their unit"}};
    if (!draft_.oracle.entries().empty()) section("oracle");
    for (const auto& [name, value] : draft_.oracle.entries()) {
      if (reasons.contains(name)) key(name, to_inline_toml(value), reasons.at(name));
    }
  }

  void write_labels() {
    if (const auto& given = draft_.classes) {
      const auto* file = given->as<std::string>();
      return key("classes", file != nullptr ? path_of(*file) : to_inline_toml(*given));
    }
    const bool may_be_classes =
        draft_.output.has_classes() || draft_.output.kind == OutputKind::kUnknown;
    if (!may_be_classes && draft_.output.fits_labels() && !inputs_.label_numbers.empty())
      key("regression", true, "the models give one value");
    // Stored numbers are of no use for labels that are names.
    const auto& stored = models_.front().description->class_names;
    const bool usable = may_be_classes && !stored.empty() &&
                        (inputs_.classes.empty() || !std::ranges::all_of(stored, is_number));
    Value::Array names;
    for (const auto& name : usable ? stored : inputs_.classes)
      names.push_back(Value{decode_text(name, models_.front().file)});
    // Such as -1 and 1, or 1 to 10: they are no indices, and there is one for each class.
    const auto& numbers = inputs_.label_numbers;
    const int classes =
        std::max(static_cast<int>(models_.front().description->graph.output().size), 2);
    if (names.empty() && may_be_classes && std::ssize(numbers) == classes &&
        (numbers.front() != 0 || numbers.back() != classes - 1)) {
      for (const double number : numbers) names.push_back(Value{fmt::format("{}", number)});
    }
    if (names.empty()) return;
    key("classes", to_inline_toml(Value{names}),
        usable ? "as the model's file names them"
               : "sorted, and assumed to be the order of the models' outputs");
  }

  void write_images() {
    const bool open = std::ranges::all_of(
        models_, [](const auto& model) { return model.description->values() == 0; });
    key("height", shape_.height, open ? "the models leave the size open" : "from the models");
    key("width", shape_.width);
    key("channels", shape_.channels);
    key("unit", 255, "the grey levels in a distance of 1; each model has its own unit below");
    if (!all_of_size(inputs_, shape_)) {
      const bool square = shape_.height == shape_.width;
      key("resize", square ? std::to_string(shape_.height) : toml_text("stretch"),
          square
              ? "the shorter side, and then the centre is cropped; ImageNet models often want 256"
              : "to the height and width above");
      key("filter", toml_text("bilinear"), R"(or "bicubic" or "nearest", as in training)");
    }
    write_labels();
  }

  // How each model takes a table's column: by its name, or else by its place.
  std::vector<onnx::TakenColumn> takers_of(std::size_t column) const {
    std::vector<onnx::TakenColumn> takers;
    for (const auto& model : models_) {
      const auto& all = model.description->columns;
      if (inputs_.kind != InputKind::kTable) break;
      if (auto named = onnx::column_named(all, inputs_.features[column].name)) {
        takers.push_back(std::move(*named));
      } else if (column < all.size() && all[column].name.empty()) {
        takers.push_back(all[column]);
      }
    }
    return takers;
  }

  std::string values_of(std::size_t index) const {
    constexpr double kLargestExact = 0x1p24;
    const auto& column = inputs_.features[index];
    if (column.is_text) return "text = true";
    // A tensor's small change must reach the next whole number.
    const bool stepped = column.whole && inputs_.kind == InputKind::kTensor;
    const double least = stepped ? 1 / traits_of(inputs_.kind).small_change : 0;
    const auto scale = fmt::format(", scale = {:.4g}",
                                   std::max(least, column.deviation > 0 ? column.deviation : 1));
    if (column.binary()) return "binary = true" + scale;
    const auto takers = takers_of(index);
    const bool codes =
        column.looks_coded || contains(takers, true, &onnx::TakenColumn::is_category);
    const bool exact =
        column.has_long_digits && contains(takers, true, &onnx::TakenColumn::is_exact);
    const bool in_full =
        inputs_.kind == InputKind::kTable && (codes || exact || column.needs_doubles ||
                                              std::max(-column.low, column.high) > kLargestExact);
    const auto bound = [&](double value) {
      return in_full ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
    };
    return fmt::format("low = {}, high = {}, integer = {}{}{}{}", bound(column.low),
                       bound(column.high), column.whole, codes ? ", codes = true" : "",
                       exact ? ", exact = true" : "", scale);
  }

  void write_features() {
    const auto names = to_vector(inputs_.features, [](auto& one) { return Value{one.name}; });
    key("features", to_inline_toml(Value{names}),
        models_.front().description->reading.features.empty()
            ? "assumed to be the order in which the models take them"
            : "the model takes them by name");
    write_labels();
    write_rules();
  }

  void write_tensors() {
    key("kind", toml_text("tensor"),
        inputs_.fits_images ? R"(its values are kept as they are; or "image")" : "");
    key("shape", fmt::format("[{}]", fmt::join(inputs_.axes.extents, ", ")));
    if (inputs_.axes.channel_axis >= 0)
      key("channel_axis", inputs_.axes.channel_axis,
          "the spread of the values differs along it, so each place has its own rule");
    write_labels();
    write_rules();
  }

  void write_rules() {
    comments_[path_ + ".rules"] =
        "bounds and kinds are as seen in the data, and scale is the standard deviation";
    text_ +=
        "\n# Bounds and kinds are as seen in the data, and scale follows its standard deviation. "
        "For a "
        "feature\n"
        "# that must not change, or only rise, write change = \"frozen\" or \"increase\".\nrules = "
        "[\n";
    std::vector<bool> in_group(inputs_.features.size());
    for (const auto& group : inputs_.one_hot_groups) {
      Value::Array columns;
      double share = 0;  // of the rows that have a 1
      for (const auto i : group) {
        columns.push_back(Value{inputs_.features[i].name});
        in_group[i] = true;
        share += inputs_.features[i].mean;
      }
      const bool optional = (1 - share) * static_cast<double>(inputs_.rows) > 0.5;
      text_ += fmt::format(
          "  # {} one of these is 1 in each of the {} rows.\n"
          "  {{match = {}, one_hot = true, {}change = \"free\"}},\n",
          optional ? "At most" : "Exactly", inputs_.rows, to_inline_toml(Value{columns}),
          optional ? "optional = true, " : "");
    }
    for (std::size_t i = 0; i < in_group.size(); ++i) {
      if (in_group[i]) continue;
      text_ += fmt::format("  {{match = {}, {}, change = \"free\"}},\n",
                           toml_text(inputs_.features[i].name), values_of(i));
    }
    text_ += "]\n";
  }

  void write_split() {
    text_ += fmt::format("\n# {} inputs, {}.", inputs_.rows,
                         inputs_.labelled ? "labelled" : "unlabelled");
    section("domain.splits.test");
    for (const auto& [name, value] : inputs_.split.entries()) {
      const auto guess =
          std::ranges::find(inputs_.guesses, name, [](const auto& one) { return one.first; });
      const bool is_path = (name == traits_of(inputs_.kind).split_key || name == "labels") &&
                           value.as<std::string>() != nullptr;
      key(name, is_path ? path_of(*value.as<std::string>()) : to_inline_toml(value),
          guess != inputs_.guesses.end() ? guess->second : "");
    }
  }

  void write_tokens(const TextReading& text) {
    const auto roles = to_vector(text.inputs, [](const std::string& role) { return Value{role}; });
    key("tokenizer", path_of(text.tokenizer->path()),
        "it must be the one that the model was trained with");
    key("inputs", to_inline_toml(Value{roles}), "by their names");
    key("max_tokens", text.max_tokens.value_or(0), "longer texts are cut here, and counted");
    if (!text.pooling.empty() && !text.is_pooling_assumed)
      key("pooling", toml_text(text.pooling),
          R"(of the tokens' vectors: "mean", "first" or "last")");
  }

  void write_model(const Draft::Entry& model) {
    const auto stem = model.file.stem().string();
    const auto first = stem.empty() || stem.front() == '.' ? "model" : stem;
    auto name = first;
    for (int copy = 2; !names_.insert(name).second; ++copy)
      name = fmt::format("{}_{}", first, copy);
    section("[domain.models]");
    path_ = fmt::format("domain.models.{}", names_.size() - 1);
    key("name", toml_text(name));
    key("file", path_of(model.file));
    for (const auto& [setting, value] : model.keys.entries())
      key(setting, to_inline_toml(value),
          model.reasons.contains(setting) ? model.reasons.at(setting) : "");
    if (const auto& text = model.description->reading.text; text && text->tokenizer)
      write_tokens(*text);
    if (!draft_.has_images()) return;
    if (const auto own = model.description->image;
        own.area() > 0 && (own.height != shape_.height || own.width != shape_.width))
      key("resize", fmt::format("[{}, {}]", own.height, own.width),
          "it takes another size than the inputs have");
    if (shape_.channels == 3) key("channel_order", toml_text("rgb"), "or \"bgr\"");
  }

  fs::path folder_;
  const std::vector<Draft::Entry>& models_;
  const Survey& inputs_;
  const Draft& draft_;
  Shape shape_;
  std::set<std::string> names_;
  std::string text_;
  std::string path_;  // of the table that is being written
  std::map<std::string, std::string> comments_;
};

}  // namespace

Shape Draft::image_shape() const {
  Shape shape{0, 0, 0};
  for (const auto& model : models) {
    const auto own = model.description->image;
    if (own.area() > shape.area()) shape = {shape.channels, own.height, own.width};
    if (own.channels != 0) shape.channels = own.channels;
  }
  const auto seen = inputs.sizes.front().shape;
  const int usual = seen.channels < 3 ? 1 : 3;
  if (shape.area() > 0)
    return {shape.channels > 0 ? shape.channels : usual, shape.height, shape.width};

  // A model that takes a row of pixels fixes only their number.
  const std::size_t values = models.front().description->features;
  for (const int channels : {usual, seen.channels, 4 - usual}) {
    if (values == seen.area() * channels) return {channels, seen.height, seen.width};
  }
  for (const int channels : {usual, 4 - usual}) {
    const auto side = static_cast<int>(std::lround(std::sqrt(values / channels)));
    if (const Shape square{channels, side, side}; values > 0 && square.size() == values)
      return square;
  }
  const bool alike = all_of_size(inputs, seen);
  return {shape.channels > 0 ? shape.channels : usual, alike ? seen.height : kUsualSide,
          alike ? seen.width : kUsualSide};
}

std::string Draft::text() const { return DraftWriter{*this}.text(); }

std::map<std::string, std::string> Draft::comments() const { return DraftWriter{*this}.comments(); }

}  // namespace dxrun
