#include "model/onnx/import.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "model/onnx/declared/class_names.hpp"
#include "model/onnx/passes.hpp"
#include "model/onnx/ports.hpp"
#include "model/python_model.hpp"
#include "model/text/text_model.hpp"

namespace dxrun {
namespace onnx {
namespace {

// Puts the nodes in front that take the preprocessed input to the program's own.
Program adapt(Program program, const Dims& given, bool channels_last) {
  Program whole{{.dims = given}};
  if (channels_last) {
    whole.push_back({.op = Op::kTranspose,
                     .attributes = Transpose{{0, 2, 3, 1}},
                     .operands = {0},
                     .dims = {1, given[2], given[3], given[1]}});
  }
  std::vector ids{static_cast<TensorId>(whole.size())};
  whole.push_back(
      {.op = Op::kReshape, .operands = {ids.front() - 1}, .dims = program.front().dims});
  for (auto& node : std::span{program}.subspan(1)) {
    renumber(node, ids);
    ids.push_back(static_cast<TensorId>(whole.size()));
    whole.push_back(std::move(node));
  }
  return whole;
}

// An open batch is followed with two inputs, the fewest that can be seen to mix.
Program follow(const Document& document, const Binding& binding, const Dims& given,
               const std::string& output) {
  const auto stated = input_of(document).dims;
  const bool open = stated.size() > 1 && stated.front() == 0 && !takes_only_one(document, output);
  const auto batch = open ? 2 : binding.batch;
  auto dims = binding.inputs.front().feature ? Dims{1, given[1]} : binding.inputs.front().dims;
  if (dims.size() > 1) dims.front() = batch;
  return for_one_input(lower(document, binding, dims, output), batch);
}

std::shared_ptr<const Binding> append(const fs::path& path, const Document& document,
                                      OnnxReading& reading, Graph& graph) {
  if (!reading.text && takes_tokens(document))
    throw InputError{
        "takes the tokens of a text, whose ids are no quantities to change; give it texts"};
  const auto given = graph[graph.last()].dims;
  auto binding = bind_ports(document, given, reading);
  binding.file = fs::absolute(path);
  binding.python = document.python;
  binding.other_outputs = score_outputs(document);
  std::erase(binding.other_outputs, reading.output_name);
  graph.set_output_kind(reading.output.kind);
  if (!reading.table && !reading.text && contains(document.inputs, Type::kText, &Port::type))
    throw InputError{"takes text, which only texts or a table's columns can give it"};
  const auto obstacle =
      reading.table ? bind_table(document, *reading.table, reading.is_standardised, binding) : "";
  try {
    if (reading.text) {
      append_text_model(document, binding, reading, graph);
    } else if (document.python || !obstacle.empty()) {
      throw Unsupported{document.python ? document.python->reason : obstacle};
    } else {
      append_program(follow(document, binding, given, reading.output_name),
                     binding.last_channels > 0, reading, graph);
    }
  } catch (const Unsupported& gap) {
    binding.unreadable = gap.what();
    Problems problems;
    problems.attempt(
        [&] { append_opaque(document, binding, reading, graph); },
        document.python ? "" : binding.unreadable + ". Nor can it run on ONNX Runtime: ");
    problems.throw_if_any();
    require_gaps_handled(binding);
  }
  binding.form = reading.output;
  if (auto names = names_in_metadata(document);
      names.size() == std::max<std::size_t>(graph.output().size, 2) && !reading.output_index)
    binding.listed_names = std::move(names);
  if (binding.form.kind == OutputKind::kTags && reading.signs.sigmoid)
    binding.form.probabilities = true;
  return std::make_shared<const Binding>(std::move(binding));
}

OnnxDescription describe(const fs::path& path, const Document& document, OnnxReading asked) {
  constexpr int kUsualSide = 224;
  constexpr int kUsualExtent = 16;
  constexpr int kShortText = 64;
  const auto input = asked.text ? Port{.dims = {1, kShortText}} : input_of(document);
  const std::vector<int> dims(input.dims.begin(), input.dims.end());
  auto choice = OutputChoice::kAsked;
  const auto layout = infer_layout(input.dims, 0);
  if (!asked.text) asked.features = columns_of(document);
  const auto columns = asked.text ? std::vector<TakenColumn>{} : taken_columns(document);
  if (asked.axes.empty() && !asked.text) asked.table = made_up_table(columns);
  const auto on = [&](int features, Shape image, Shape tried) {
    OnnxDescription found{features, image, asked};
    if (tried.area() > 1) found.reading.layout = layout;
    auto& graph = found.graph = Graph{tried};
    found.binding = append(path, document, found.reading, graph);
    found.class_names = found.binding->listed_names;
    if (document.classes.size() == graph.output().size && !asked.output_index)
      found.class_names = document.classes;
    found.columns = columns;
    found.output_choice = choice;
    return found;
  };
  if (asked.output_name.empty()) {
    asked.output_name = evident_output(document);
    choice = asked.output_name.empty() ? OutputChoice::kFirst : OutputChoice::kEvident;
    if (choice == OutputChoice::kFirst) asked.output_name = score_outputs(document).front();
  }
  if (asked.axes.empty() && dims.size() > 4) {
    for (const int extent : std::span{dims}.subspan(1))
      asked.axes.push_back(extent > 0 ? extent : kUsualExtent);
  }
  if (!asked.axes.empty()) {
    const auto size = static_cast<int>(Axes{asked.axes}.size());
    return on(size, {0, 0, 0}, {size});
  }
  if (is_flat(input.dims)) {
    const int features = *std::max_element(dims.begin() + (dims.size() > 1 ? 1 : 0), dims.end());
    if (features == 0) throw InputError{"does not state its number of features"};
    return on(features, {0, 0, 0}, {features});
  }
  Shape image{dims.size() == 4 ? dims[3] : 1, dims[1], dims[2]};
  if (layout == "nchw") image = {dims[1], dims[2], dims[3]};
  Shape tried{image.channels, image.height > 0 ? image.height : kUsualSide,
              image.width > 0 ? image.width : kUsualSide};
  if (tried.channels == 0)
    tried.channels = channels_taken(document, asked.output_name, tried.area());
  return on(0, image, tried);
}

template <class Action>
auto naming(const fs::path& path, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError{"{}: {}", path.string(), error.what()};
  }
}

}  // namespace

void append_program(Program program, bool channels_last, OnnxReading& reading, Graph& graph) {
  program = simplify(adapt(std::move(program), graph[graph.last()].dims, channels_last));
  if (reading.output_index) program = with_one_output(std::move(program), *reading.output_index);
  find_signs(program, reading.signs);
  append_with_layers(with_scores(std::move(program), reading.output), graph);
}

}  // namespace onnx

OnnxFile::OnnxFile(fs::path path)
    : path_{std::move(path)}, file_{onnx::naming(path_, [&] {
        return is_pickle(path_) ? read_python_model(path_) : onnx::read_document(path_);
      })} {}

std::optional<onnx::Type> OnnxFile::integer_input() const {
  const auto& inputs = file_.document.inputs;
  if (inputs.size() != 1 || onnx::is_real(inputs.front().type)) return {};
  return inputs.front().type;
}

Dims OnnxFile::input_extents() const {
  const auto dims = onnx::naming(path_, [&] { return onnx::input_of(file_.document).dims; });
  return {dims.begin() + (dims.size() > 1 ? 1 : 0), dims.end()};
}

std::vector<onnx::TakenColumn> OnnxFile::columns() const {
  return onnx::naming(path_, [&] { return onnx::taken_columns(file_.document); });
}

void OnnxFile::append_to(Model& model, OnnxReading& reading) const {
  model.binding = onnx::naming(
      path_, [&] { return onnx::append(path_, file_.document, reading, model.graph); });
  model.sha256 = file_.sha256;
  if (const auto* ports = token_ports_of(model))
    model.sha256 = Sha256{}.add(file_.sha256).add(ports->tokenizer->sha256()).hex();
  model.signs = reading.signs;
  if (!model.graph.is_foreign()) return;
  model.graph[model.graph.scores()].as<Opaque>().source =
      fmt::format("{} {} {} {}", file_.sha256, reading.output_name, reading.output.key,
                  reading.output_index.value_or(-1));
}

OnnxDescription OnnxFile::describe(const OnnxReading& asked) const {
  return onnx::naming(path_, [&] { return onnx::describe(path_, file_.document, asked); });
}

double OnnxDescription::own_scale() const {
  if (const auto& stated = binding->input_scale) return stated->is_coarse() ? 0 : 1;
  if (!onnx::is_real(binding->inputs.front().type)) return 0;
  double scale = 1;
  for (const auto& node : std::span{graph.nodes()}.subspan(1)) {
    if (node.op == Op::kAffine) {
      scale *= std::abs(
          std::ranges::max(node.as<Affine>().scales, {}, [](float x) { return std::abs(x); }));
    } else if (node.op == Op::kDivide) {
      scale /= std::abs(node.as<Division>().divisor);
    } else if (!node.is_view() && node.op != Op::kTranspose && !node.applies(Function::kIdentity)) {
      break;
    }
  }
  return scale;
}

}  // namespace dxrun
