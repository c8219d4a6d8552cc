#include "model/onnx/ports.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/onnx/tensors.hpp"

namespace dxrun::onnx {
namespace {

constexpr std::int64_t kMostChannels = 4;
constexpr std::array kEmbeddingNames{"sentence_embedding", "last_hidden_state"};

std::string choose_output(const Document& document, const std::string& asked) {
  const auto names = score_outputs(document);
  if (std::ranges::count(names, asked) > 0) return asked;
  if (!asked.empty()) throw InputError{"has no output named {}; {}", asked, suggest(asked, names)};
  if (auto evident = evident_output(document); !evident.empty()) return evident;
  throw InputError{"has several outputs; set output_name to one of " + join(names, ", ")};
}

std::string extents_text(const Dims& stated) {
  return join(to_vector(stated, [](auto one) { return one == 0 ? "any" : std::to_string(one); }),
              ", ");
}

// The model must take the same axes in the same order, but for those of extent 1, or else one row.
Dims fit_tensor(const Dims& stated, std::vector<std::size_t> axes) {
  const Axes whole{axes};
  if (is_flat(stated)) axes = {whole.size()};
  if (stated.size() != axes.size() + 1) std::erase(axes, 1);
  auto dims = stated;
  auto next = axes.begin();
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const bool is_batch = axis == 0 && dims.size() > 1;
    const bool takes_next = !is_batch && next != axes.end() &&
                            (stated[axis] == 0 || std::cmp_equal(stated[axis], *next));
    dims[axis] = takes_next ? static_cast<std::int64_t>(*next++) : 1;
    if (!is_batch && !takes_next && stated[axis] > 1) dims[axis] = 0;
  }
  if (std::cmp_equal(elements_of(dims), whole.size())) return dims;
  throw InputError{"takes inputs of [{}], but gets tensors of {}; save them with the model's axes",
                   extents_text(stated), whole.text()};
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
  if (!image)
    throw InputError{"takes inputs of [{}], but the domain has {} features", extents_text(stated),
                     size};
  throw InputError{
      "takes inputs of [{}], but gets images of height {}, width {} and {} channels as {}; change "
      "[input], or give the model resize, crop or layout",
      extents_text(stated),
      given[2],
      given[3],
      given[1],
      layout};
}

// Undoes the codec's escapes.
std::string unescaped(const std::string& name) {
  std::string text;
  for (std::size_t i = 0; i < name.size(); i += name[i] == '%' ? 3 : 1)
    text +=
        name[i] == '%' ? static_cast<char>(std::stoi(name.substr(i + 1, 2), nullptr, 16)) : name[i];
  return text;
}

std::size_t feature_named(const std::string& name, const std::vector<std::string>& features) {
  if (const auto exact = std::ranges::find(features, name); exact != features.end())
    return exact - features.begin();
  const auto plain = letters_and_digits(name);
  if (std::ranges::count(features, plain, letters_and_digits) == 1)
    return std::ranges::find(features, plain, letters_and_digits) - features.begin();
  throw InputError{"takes the column {:?}, which is not one of the features; {}", name,
                   features.empty() ? "the inputs are images" : suggest(name, features)};
}

}  // namespace

std::string letters_and_digits(const std::string& name) {
  auto text = lower_case(name);
  std::erase_if(text, [](unsigned char c) { return c < 128 && std::isalnum(c) == 0; });
  return text;
}

Port input_of(const Document& document) {
  const auto& ports = document.inputs;
  if (ports.empty()) throw InputError{"has no input"};
  for (const auto& port : ports) {
    if (port.type == Type::kOther)
      throw InputError{"its input {} takes a type that is neither a number nor text", port.name};
    if (port.dims.empty() || port.dims.size() > kMostAxes)
      throw InputError{"its input must have 1 to {} stated axes", kMostAxes};
    check_size(port.dims);
    const bool one_value =
        std::ranges::count(port.dims.begin() + 1, port.dims.end(), 1) + 1 == std::ssize(port.dims);
    if (ports.size() > 1 && (!one_value || port.dims.front() != ports.front().dims.front())) {
      throw InputError{
          "has {} inputs; only models with one, or with one for each column, are supported",
          ports.size()};
    }
  }
  if (ports.size() == 1) return ports.front();
  return {"", Type::kFloat, {ports.front().dims.front(), std::ssize(ports)}};
}

std::vector<std::string> columns_of(const Document& document) {
  std::vector<std::string> names;
  for (const auto& port : document.inputs) {
    if (document.inputs.size() > 1) names.push_back(unescaped(port.name));
  }
  return names;
}

std::vector<std::string> score_outputs(const Document& document) {
  std::vector<std::string> names;
  for (const auto& port : document.outputs) {
    const bool zipped = std::ranges::any_of(document.operators, [&](const Operator& next) {
      return next.type == "ai.onnx.ml.ZipMap" && std::ranges::count(next.outputs, port.name) > 0;
    });
    if (is_real(port.type) || zipped || output_scale(document, port.name))
      names.push_back(port.name);
  }
  if (names.empty())
    throw InputError{
        "has no output of real numbers, nor of integers with one scale; export it with its scores"};
  return names;
}

bool is_label(const Port& output) {
  return !is_real(output.type) && lower_case(output.name).find("label") != std::string::npos;
}

std::string last_operator(const Document& document, std::string output) {
  constexpr std::string_view kChangesOfForm[] = {"Cast",     "DequantizeLinear", "Flatten",
                                                 "Identity", "QuantizeLinear",   "Reshape",
                                                 "Squeeze",  "Unsqueeze"};
  std::map<std::string, const Operator*> makers;
  for (const auto& next : document.operators) {
    for (const auto& name : next.outputs) makers[name] = &next;
  }
  // Each is taken out as it is followed, so that a cycle ends.
  while (auto maker = makers.extract(output)) {
    const auto& last = *maker.mapped();
    if (std::ranges::count(kChangesOfForm, last.type) == 0 || last.inputs.empty()) return last.type;
    output = last.inputs.front();
  }
  return "";
}

std::string evident_output(const Document& document) {
  const auto names = score_outputs(document);
  if (names.size() == 1) return names.front();
  const auto only = [&](auto fits) {
    return std::ranges::count_if(names, fits) == 1 ? *std::ranges::find_if(names, fits) : "";
  };
  for (const auto* usual :
       {"logits", "logit", "probabilities", "probs", "prob", "output_probability", "scores",
        kEmbeddingNames[0], kEmbeddingNames[1]}) {
    auto named = only([&](const std::string& name) { return lower_case(name) == usual; });
    if (!named.empty()) return named;
  }
  // A softmax with more axes gives weights of attention, or a class for each place.
  return only([&](const std::string& name) {
    return last_operator(document, name).ends_with("Softmax") &&
           std::ranges::find(document.outputs, name, &Port::name)->dims.size() == 2;
  });
}

std::string infer_layout(const Dims& dims, std::int64_t channels) {
  if (dims.size() < 4) return "nhwc";
  const auto fit = [&](std::int64_t extent) {
    if (extent == 0) return 1;
    return extent == channels ? 3 : (extent <= kMostChannels ? 2 : 0);
  };
  return fit(dims[3]) > fit(dims[1]) ? "nhwc" : "nchw";
}

bool is_flat(const Dims& dims) {
  const auto one = std::span{dims}.subspan(dims.size() > 1 ? 1 : 0);
  return one.size() == 1 ||
         (std::ranges::count(one, 0) == 0 && std::ranges::count(one, 1) + 1 >= std::ssize(one));
}

Binding bind_ports(const Document& document, const Dims& given, OnnxReading& reading) {
  if (document.inputs.empty()) throw InputError{"has no input"};
  const auto stated = reading.text ? document.inputs.front().dims : input_of(document).dims;
  if (given.size() == 4 && reading.layout.empty()) reading.layout = infer_layout(stated, given[1]);
  reading.output_name = choose_output(document, reading.output_name);
  Binding binding{.batch = stated.size() < 2 ? 1 : std::max<std::int64_t>(stated.front(), 1),
                  .last_channels = reading.layout == "nhwc" ? static_cast<int>(given[1]) : 0,
                  .output = static_cast<std::size_t>(
                      std::ranges::find(document.outputs, reading.output_name, &Port::name) -
                      document.outputs.begin()),
                  .classes = document.classes,
                  .output_index = reading.output_index,
                  .logarithms = last_operator(document, reading.output_name) == "LogSoftmax",
                  .input_scale = input_scale(document),
                  .output_scale = output_scale(document, reading.output_name),
                  .quantises = std::ranges::any_of(document.operators, [](const Operator& next) {
                    return next.type.ends_with("QuantizeLinear");
                  })};
  const bool whole = !reading.output_index;
  reading.signs = {
      .named_logits = whole && lower_case(reading.output_name) == "logits",
      .named_embedding = whole && contains(kEmbeddingNames, lower_case(reading.output_name)),
      .has_label =
          whole && (!document.classes.empty() || std::ranges::any_of(document.outputs, is_label)),
      .regressor = last_operator(document, reading.output_name).ends_with("Regressor")};
  const auto columns = columns_of(document);
  for (std::size_t i = 0; const auto& port : document.inputs) {
    auto& input = binding.inputs.emplace_back(Binding::Input{port.type, port.dims});
    if (reading.text) continue;
    if (columns.empty()) {
      input.dims = reading.axes.empty() ? fit_input(stated, given, reading.layout)
                                        : fit_tensor(stated, reading.axes);
    } else {
      input.feature = feature_named(columns[i++], reading.features);
    }
    if (stated.size() > 1) input.dims.front() = binding.batch;
  }
  return binding;
}

}  // namespace dxrun::onnx
