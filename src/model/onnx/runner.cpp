#include "model/onnx/runner.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "base/module.hpp"
#include "base/ranges.hpp"
#include "input/texts.hpp"
#include "model/onnx/export.hpp"
#include "model/onnx/file.hpp"
#include "model/python_model.hpp"

namespace dxrun::onnx {
namespace {

const Runtime& runtime() {
  static const auto kModule = load_module<Runtime>("onnxruntime");
  return kModule;
}

}  // namespace

std::vector<float> with_channels_last(std::span<const float> image, std::size_t channels) {
  const auto area = image.size() / channels;
  std::vector<float> turned(image.size());
  for (std::size_t i = 0; i < image.size(); ++i)
    turned[(i % area * channels) + (i / area)] = image[i];
  return turned;
}

Runner::Runner(Binding binding) : Runner{std::move(binding), ""} {}

Runner::Runner(Binding binding, const std::string& bytes)
    : binding_{std::move(binding)},
      session_{binding_.python ? binding_.python->open() : runtime().open(binding_.file, bytes)} {}

Runner Runner::of(const Model& model) {
  if (model.binding) return Runner{*model.binding};
  const auto& graph = model.graph;
  return {
      {.inputs = {{.dims = graph[graph.preprocessed()].dims}}, .form = {"", graph.output().kind}},
      encode_network(graph)};
}

Runner Runner::exposing(const Binding& binding, const Document& document,
                        const std::vector<std::string>& tensors) {
  std::set<std::string> added{tensors.begin(), tensors.end()};
  for (const auto& port : document.outputs) added.erase(port.name);
  Runner runner{binding, with_outputs(binding.file, to_vector(added, stored_name))};
  runner.exposed_ = to_vector(tensors, stored_name);
  return runner;
}

bool Runner::gets_own_value(const Feature& feature, float held) const {
  return !binding_.is_standardised || feature.is_text() || feature.is_gap(held);
}

void Runner::restore_cells(std::span<const float> row, std::span<float> input) const {
  for (std::size_t i = 0; binding_.features && i < row.size(); ++i) {
    if (gets_own_value((*binding_.features)[i], row[i])) input[i] = row[i];
  }
}

std::vector<Argument> Runner::cells_for(std::span<const float> input) const {
  std::vector<Cell> row;
  for (const auto& feature : *binding_.features) {
    const float held = input[row.size()];
    // A made-up input need not be at a level.
    const bool snaps = feature.is_category() && !feature.is_gap(held);
    row.push_back(gets_own_value(feature, held)
                      ? feature.value_of(snaps ? feature.nearest_level(held) : held)
                      : Cell{double{held}});
  }
  std::vector<Argument> arguments;
  for (const auto& port : binding_.inputs) {
    const auto part = port.feature ? std::span{row}.subspan(*port.feature, 1) : std::span{row};
    auto& cells = arguments.emplace_back(Argument{port.type, port.dims}).cells;
    for (auto copies = binding_.batch; copies > 0; --copies)
      cells.insert(cells.end(), part.begin(), part.end());
  }
  return arguments;
}

std::vector<Argument> Runner::text_for(std::span<const float> input) const {
  const auto& ports = *binding_.text;
  if (!ports.tokenizer)
    return {{Type::kText, Dims(binding_.inputs.front().dims.size(), 1), {}, {held_text(input)}}};
  std::vector<Argument> arguments;
  for (const auto& values : ports.values_of(ports.tokens_of(input))) {
    const auto type = binding_.inputs[arguments.size()].type;
    auto& cells =
        arguments.emplace_back(Argument{type, {binding_.batch, std::ssize(values)}}).cells;
    for (auto copies = binding_.batch; copies > 0; --copies)
      cells.insert(cells.end(), values.begin(), values.end());
  }
  return arguments;
}

std::vector<float> Runner::pooled(std::span<const float> input,
                                  std::span<const float> by_token) const {
  const auto tokens = binding_.text->tokens_of(input);
  const auto chosen = binding_.text->pooled(tokens.ids.size());
  std::vector<float> means(by_token.size() / binding_.text->length(tokens));
  for (const auto token : chosen) {
    for (std::size_t i = 0; i < means.size(); ++i)
      means[i] += by_token[(token * means.size()) + i] / static_cast<float>(chosen.size());
  }
  return means;
}

std::vector<Argument> Runner::arguments_for(std::span<const float> input) const {
  if (binding_.text) return text_for(input);
  if (binding_.features) return cells_for(input);
  const auto whole = with_channels_last(input, std::max(binding_.last_channels, 1));
  std::vector<Argument> arguments;
  for (const auto& [type, dims, feature] : binding_.inputs) {
    const auto part = feature ? input.subspan(*feature, 1) : std::span{whole};
    auto& values = arguments.emplace_back(Argument{type, dims}).values;
    for (auto copies = binding_.batch; copies > 0; --copies)
      values.insert(values.end(), part.begin(), part.end());
  }
  return arguments;
}

Reply Runner::run(std::span<const float> input, std::optional<std::size_t> label) {
  auto reply =
      session_->run(arguments_for(input), {binding_.output, binding_.classes, label, exposed_});
  auto& values = reply.values;
  if (binding_.classes.size() != values.size()) values.resize(values.size() / binding_.batch);
  if (binding_.text && !binding_.text->pooling.empty()) values = pooled(input, values);
  if (std::ssize(values) <= binding_.output_index.value_or(0))
    throw InputError{"gives too few values"};
  if (const auto& scale = binding_.output_scale) {
    for (auto& value : values) value = (value - scale->zero) * scale->step;
  }
  return reply;
}

std::vector<float> Runner::scores(std::span<const float> input) {
  // A lead well clear of float noise, so that a finding by the label is confirmed.
  constexpr float kLead = 0.01F;
  auto reply = run(input, binding_.deciding_label);
  auto values = logits(std::move(reply.values));
  if (!binding_.deciding_label) return values;
  const std::size_t given =
      std::ranges::find(binding_.classes, reply.label) - binding_.classes.begin();
  if (given >= binding_.classes.size() || given >= values.size())
    throw InputError{"gives a label that is none of the classes that it names"};
  if (const auto top = std::ranges::max_element(values); &*top != &values[given])
    values[given] = *top + (kLead * std::max(1.0F, std::abs(*top)));
  return values;
}

// As with_scores() does for an imported graph.
std::vector<float> Runner::logits(std::vector<float> values) const {
  if (binding_.is_reversed) std::ranges::reverse(values);
  if (binding_.output_index) values = {values[*binding_.output_index]};
  const auto logarithm = [](float share) {
    return std::log(std::max(share, std::numeric_limits<float>::min()));
  };
  const bool classes = binding_.form.kind == OutputKind::kClasses;
  if (!binding_.form.probabilities || binding_.logarithms)
    return classes && values.size() == 1 ? std::vector{-values[0] / 2, values[0] / 2} : values;
  if (classes && values.size() == 1) values = {1 - values[0], values[0]};
  for (auto& value : values) value = logarithm(value) - (classes ? 0 : logarithm(1 - value));
  return values;
}

std::string runtime_version() { return runtime().version(); }

}  // namespace dxrun::onnx
