#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/images/resampling.hpp"
#include "model/layers.hpp"

namespace dxrun {
namespace {

constexpr std::int64_t kLongestSide = 8192;

struct Size {
  std::int64_t height;
  std::int64_t width;

  bool operator==(const Size&) const = default;
};

// One number, or a list of them. Empty where the key is absent or holds something else.
std::vector<double> read_numbers(Options& model, const std::string& key) {
  const auto* given = model.raw(key);
  if (given == nullptr) return {};
  const auto* list = given->as<Value::Array>();
  std::vector<double> numbers;
  for (const auto& item : list != nullptr ? std::span{*list} : std::span{given, 1})
    numbers.push_back(item.as_number().value_or(NAN));
  if (!numbers.empty() && std::ranges::all_of(numbers, [](double x) { return std::abs(x) < 1e30; }))
    return numbers;
  model.reject(key, "must be a number or a list of numbers");
  return {};
}

std::vector<double> read_sides(Options& model, const std::string& key) {
  auto sides = read_numbers(model, key);
  const auto valid = [](double x) { return x >= 1 && x <= kLongestSide && x == std::floor(x); };
  if (sides.size() <= 2 && std::ranges::all_of(sides, valid)) return sides;
  model.reject(key, "must be a side or [height, width], from 1 to {}", kLongestSide);
  return {};
}

Filter read_filter(Options& model) {
  const auto name =
      model.choice("filter", "bilinear", {"nearest", "bilinear", "bicubic", "lanczos"},
                   "how the model's input is resized");
  if (name == "nearest") return Filter::kNearest;
  if (name == "bilinear") return Filter::kBilinear;
  return name == "bicubic" ? Filter::kBicubic : Filter::kLanczos;
}

// The first of `kept` cells in the middle of `size`, with ties to even as in torchvision.
std::int64_t crop_start(std::int64_t size, std::int64_t kept) {
  return std::lrint(static_cast<double>(size - kept) / 2);
}

// [kept][from]: the weight of each source pixel in each kept pixel.
std::vector<float> resampling(Filter filter, std::int64_t from, std::int64_t to,
                              std::int64_t kept) {
  const auto all = taps(from, to, {filter});
  std::vector<float> matrix(kept * from);
  for (std::int64_t out = 0; out < kept; ++out) {
    const auto& [first, weights] = all[crop_start(to, kept) + out];
    std::ranges::copy(weights, &matrix[(out * from) + first]);
  }
  return matrix;
}

// Two matrix products, which have a gradient like any other node.
void resample(Graph& graph, Filter filter, Size from, Size to, Size kept) {
  const std::int64_t channels = graph[0].shape.channels;
  const auto columns = resampling(filter, from.width, to.width, kept.width);
  std::vector<float> turned;
  for (std::int64_t in = 0; in < from.width; ++in) {
    for (std::int64_t out = 0; out < kept.width; ++out)
      turned.push_back(columns[(out * from.width) + in]);
  }
  const auto matrix = [&](std::vector<float> values, Size size) {
    return graph.add({.op = Op::kConstant,
                      .attributes = Constant{std::move(values)},
                      .dims = {1, 1, size.height, size.width}});
  };
  const auto image = graph.last();
  const auto across = matrix(std::move(turned), {from.width, kept.width});
  const auto narrow = graph.add({.op = Op::kMatMul,
                                 .operands = {image, across},
                                 .dims = {1, channels, from.height, kept.width}});
  const auto down =
      matrix(resampling(filter, from.height, to.height, kept.height), {kept.height, from.height});
  graph.add({.op = Op::kMatMul,
             .operands = {down, narrow},
             .dims = {1, channels, kept.height, kept.width}});
}

void crop_axis(Graph& graph, int axis, std::int64_t kept) {
  const auto size = graph[graph.last()].dims[axis];
  if (size == kept) return;
  Dims indices(kept);
  std::iota(indices.begin(), indices.end(), crop_start(size, kept));
  graph.gather(axis, std::move(indices));
}

void read_geometry(Options& model, Graph& graph) {
  const auto size_of = [](const std::vector<double>& sides) {
    return Size{std::lround(sides.front()), std::lround(sides.back())};
  };
  const Size from{graph[0].shape.height, graph[0].shape.width};
  const auto resize = read_sides(model, "resize");
  auto to = resize.empty() ? from : size_of(resize);
  if (resize.size() == 1) {
    const auto shorter = std::min(from.height, from.width);
    to = {to.height * from.height / shorter, to.width * from.width / shorter};
  }
  const auto filter = model.has("resize") ? read_filter(model) : Filter{};
  if (!model.has("resize") && model.raw("filter") != nullptr)
    model.reject("filter", "needs resize");
  const auto crop = read_sides(model, "crop");
  const auto kept = crop.empty() ? to : size_of(crop);
  if (std::max(to.height, to.width) > kLongestSide) {
    model.reject("resize", "makes the longer side more than {}", kLongestSide);
  } else if (kept.height > to.height || kept.width > to.width) {
    model.reject("crop", "is larger than the image of {}x{}", to.height, to.width);
  } else if (to != from) {
    resample(graph, filter, from, to, kept);
  } else {
    crop_axis(graph, 2, kept.height);
    crop_axis(graph, 3, kept.width);
  }
}

std::vector<float> by_channel(Options& model, const std::string& key, const InputSpace& space,
                              float fallback) {
  const auto given = read_numbers(model, key);
  std::vector<float> values(space.shape.channels, fallback);
  const auto axes = space.axes();
  if (given.size() > 1 && given.size() != axes.channels()) {
    model.reject(key, "must be one number, or one for each of the {} {}", axes.channels(),
                 space.traits().channels);
  } else if (!given.empty()) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(given[axes.channel_of(i) % given.size()]);
  }
  return values;
}

}  // namespace

Graph read_preprocessing(Options& model, const InputSpace& space) {
  Graph graph{space.shape};
  const double unit =
      model.number("unit", space.unit, kPositive, "the data value that this model sees as 1");
  graph.divide(static_cast<float>(unit));
  if (space.shape.area() > 1) {
    read_geometry(model, graph);
    if (model.choice("channel_order", "rgb", {"rgb", "bgr"}, "as the model takes them") == "bgr") {
      if (space.shape.channels == 3) {
        graph.gather(/*axis=*/1, {2, 1, 0});
      } else {
        model.reject("channel_order", "needs images of 3 channels");
      }
    }
  }
  auto centres = by_channel(model, "mean", space, 0);
  auto scales = by_channel(model, "std", space, 1);
  if (std::ranges::min(scales) < 1e-30F) model.reject("std", "must be positive");
  for (auto& scale : scales) scale = 1 / scale;
  bool shifts = model.has("mean") || model.has("std");
  for (std::size_t i = 0; space.features && i < centres.size(); ++i) {
    const double origin = (*space.features)[i].origin;
    centres[i] = static_cast<float>(centres[i] - (origin / unit));
    shifts = shifts || origin != 0;
  }
  if (shifts) graph.affine(std::move(centres), std::move(scales));
  graph.end_preprocessing();
  return graph;
}

Precision read_precision(Options& model) {
  const auto name = model.choice("precision", "fp32", {"fp32", "fp16", "bf16"},
                                 "what weights and results are rounded to");
  if (name == "fp32") return Precision::kFp32;
  return name == "fp16" ? Precision::kFp16 : Precision::kBf16;
}

}  // namespace dxrun
