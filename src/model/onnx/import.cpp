#include "model/onnx/import.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/onnx/file.hpp"
#include "model/onnx/passes.hpp"

namespace dxrun {
namespace onnx {
namespace {

constexpr std::int64_t kMostChannels = 4;

const Port& input_of(const Document& document) {
  if (document.inputs.size() != 1)
    throw InputError{
        fmt::format("has {} inputs; only models with one are supported", document.inputs.size())};
  const auto& port = document.inputs.front();
  if (!is_real(port.type))
    throw InputError{"its input is not floating-point, so it has no gradient"};
  if (port.dims.empty() || port.dims.size() > 4)
    throw InputError{"its input must be rows of features or images, with 1 to 4 stated axes"};
  check_size(port.dims);
  return port;
}

// A classifier's label is left aside: it follows from the scores.
std::vector<std::string> score_outputs(const Document& document) {
  std::vector<std::string> names;
  for (const auto& port : document.outputs) {
    const bool zipped = std::ranges::any_of(document.operators, [&](const Operator& next) {
      return next.type == "ai.onnx.ml.ZipMap" && std::ranges::count(next.outputs, port.name) > 0;
    });
    if (is_real(port.type) || zipped) names.push_back(port.name);
  }
  if (names.empty()) throw InputError{"has no output of real numbers; export it with its scores"};
  return names;
}

std::string choose_output(const Document& document, const std::string& asked) {
  const auto names = score_outputs(document);
  if (std::ranges::count(names, asked) > 0) return asked;
  if (!asked.empty())
    throw InputError{fmt::format("has no output named {}; {}", asked, suggest(asked, names))};
  if (names.size() > 1)
    throw InputError{"has several outputs; set output_name to one of " + join(names, ", ")};
  return names.front();
}

// `channels` are the domain's, or 0 where there is none.
std::string infer_layout(const Dims& dims, std::int64_t channels) {
  if (dims.size() < 4) return "nhwc";
  const auto fit = [&](std::int64_t extent) {
    if (extent == 0) return 1;
    return extent == channels ? 3 : (extent <= kMostChannels ? 2 : 0);
  };
  return fit(dims[3]) > fit(dims[1]) ? "nhwc" : "nchw";
}

// Whether one input is a row of values, whatever axes of extent 1 stand around it.
bool is_flat(const Dims& dims) {
  const auto one = std::span{dims}.subspan(dims.size() > 1 ? 1 : 0);
  return one.size() == 1 ||
         (std::ranges::count(one, 0) == 0 && std::ranges::count(one, 1) + 1 >= std::ssize(one));
}

// The dims of one input as the model takes it, from those of the preprocessed one.
Dims fit_input(const Dims& stated, const Dims& given, const std::string& layout) {
  const auto size = elements_of(given);
  const bool image = given.size() == 4;
  auto dims = stated;
  if (dims.size() > 1) dims.front() = 1;
  if (is_flat(stated) && dims.back() > 0) {
    // It takes the values in their order, whatever their shape.
  } else if (image && dims.size() == 4) {
    dims = layout == "nchw" ? given : Dims{1, given[2], given[3], given[1]};
  } else if (image && dims.size() == 3) {
    dims = {1, given[2], given[3]};
  } else if (dims.back() == 0) {
    dims.back() = size;
  }
  bool fits = elements_of(dims) == size;
  for (std::size_t axis = stated.size() > 1 ? 1 : 0; axis < dims.size(); ++axis)
    fits = fits && (stated[axis] == 0 || stated[axis] == dims[axis]);
  if (fits) return dims;
  std::vector<std::string> extents;
  for (const auto extent : stated) extents.push_back(extent == 0 ? "any" : std::to_string(extent));
  if (!image)
    throw InputError{fmt::format("takes inputs of [{}], but the domain has {} features",
                                 join(extents, ", "), size)};
  throw InputError{fmt::format(
      "takes inputs of [{}], but gets images of height {}, width {} and {} channels as {}; change "
      "[input], or give the model resize, crop or layout",
      join(extents, ", "), given[2], given[3], given[1], layout)};
}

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

void append(const Document& document, OnnxReading& reading, Graph& graph) {
  const auto& stated = input_of(document).dims;
  const auto given = graph[graph.last()].dims;
  if (given.size() == 4 && reading.layout.empty()) reading.layout = infer_layout(stated, given[1]);
  reading.output_name = choose_output(document, reading.output_name);
  auto dims = fit_input(stated, given, reading.layout);
  // An open batch is followed with two inputs, the fewest that can be seen to mix.
  const auto batch = dims.size() == 1 ? 1 : dims.front() = stated.front() == 0 ? 2 : stated.front();
  auto program = for_one_input(lower(document, dims, reading.output_name), batch);
  program = simplify(adapt(std::move(program), given, reading.layout == "nhwc"));
  if (reading.output_index) program = with_one_output(std::move(program), *reading.output_index);
  reading.multi_label = ends_in_sigmoids(program);
  if (reading.output.empty()) reading.output = kind_of_output(program);
  append_with_layers(with_scores(std::move(program), reading.output), graph);
}

OnnxDescription describe(const Document& document, OnnxReading asked) {
  constexpr int kUsualSide = 224;
  const std::vector<int> dims(input_of(document).dims.begin(), input_of(document).dims.end());
  const auto layout = infer_layout(input_of(document).dims, 0);
  const auto on = [&](int features, Shape image, Shape tried) {
    OnnxDescription found{features, image, asked, 0, static_cast<int>(dims.size())};
    if (tried.area() > 1) found.reading.layout = layout;
    auto& graph = found.graph = Graph{tried};
    append(document, found.reading, graph);
    found.classes = graph.regresses() ? 0 : graph[graph.scores()].shape.channels;
    if (std::ssize(document.classes) == found.classes && !asked.output_index)
      found.class_names = document.classes;
    found.other_outputs = score_outputs(document);
    std::erase(found.other_outputs, asked.output_name);
    return found;
  };
  if (asked.output_name.empty()) asked.output_name = score_outputs(document).front();
  if (is_flat(input_of(document).dims)) {
    const int features = *std::max_element(dims.begin() + (dims.size() > 1 ? 1 : 0), dims.end());
    if (features == 0) throw InputError{"does not state its number of features"};
    return on(features, {0, 0, 0}, {features});
  }
  Shape image{dims.size() == 4 ? dims[3] : 1, dims[1], dims[2]};
  if (layout == "nchw") image = {dims[1], dims[2], dims[3]};
  const auto with_channels = [&](int channels) {
    return on(0, image,
              {channels, image.height > 0 ? image.height : kUsualSide,
               image.width > 0 ? image.width : kUsualSide});
  };
  if (image.channels > 0) return with_channels(image.channels);
  try {
    return with_channels(3);
  } catch (const InputError&) {
    return with_channels(1);
  }
}

template <class Action>
auto naming(const fs::path& path, Action action) {
  try {
    return action(read_document(path));
  } catch (const InputError& error) {
    throw InputError{fmt::format("{}: {}", path.string(), error.what())};
  }
}

}  // namespace
}  // namespace onnx

std::string import_onnx(const fs::path& path, OnnxReading& reading, Graph& graph) {
  return onnx::naming(path, [&](const onnx::File& file) {
    onnx::append(file.document, reading, graph);
    return file.sha256;
  });
}

double OnnxDescription::own_scale() const {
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

OnnxDescription describe_onnx(const fs::path& path, const OnnxReading& asked) {
  return onnx::naming(path,
                      [&](const onnx::File& file) { return onnx::describe(file.document, asked); });
}

}  // namespace dxrun
