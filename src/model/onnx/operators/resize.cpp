// ONNX's Resize, one axis after the other: a gather for the nearest cell, and otherwise a matrix.
#include <algorithm>
#include <cmath>

#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

struct Stretch {
  int axis = 0;
  double from = 0;  // cells
  double to = 0;
  double scale = 1;  // need not be to / from, since `to` is whole
};

std::vector<Stretch> read_stretches(Call& call) {
  const auto& x = call[0];
  const auto axes = call.list("axes").value_or(counting(x.rank()));
  const bool by_size = call.has(3) && call[3].size() > 0;
  const auto& given = call.constant(call.opset < 11 ? 1 : (by_size ? 3 : 2));
  if (given.size() != std::ssize(axes_in(x.rank(), axes)) || x.size() == 0 || axes.empty())
    throw InputError{"its scales or sizes do not fit an input of shape " + text_of(x.dims)};
  std::vector<Stretch> all;
  for (const auto stated : axes) {
    const int axis = axis_in(x.rank(), stated);
    const auto from = static_cast<double>(x.dims[axis]);
    const double value = given.at(std::ssize(all));
    // Scales are floats, and so is their product in ONNX Runtime.
    all.push_back(by_size
                      ? Stretch{axis, from, value, value / from}
                      : Stretch{axis, from, std::floor(static_cast<float>(from * value)), value});
  }
  const auto policy = call.text("keep_aspect_ratio_policy", "stretch");
  if (by_size && policy != "stretch") {
    const auto [least, most] = std::ranges::minmax(all, {}, &Stretch::scale);
    for (auto& one : all) {
      one.scale = policy == "not_larger" ? least.scale : most.scale;
      one.to = std::round(one.scale * one.from);
    }
  }
  for (const auto& one : all) {
    if (!(one.to >= 1 && one.to <= kMostElements))
      throw InputError{"makes an axis of no valid size"};
    if (one.axis == 0 && x.rank() > 2 && one.to != one.from)
      throw Unsupported{"resizing the batch is not supported"};
  }
  return all;
}

// Where a cell of the result lies among the input's.
double place_in_input(const std::string& mode, const Stretch& stretch, double cell) {
  const auto [axis, from, to, scale] = stretch;
  const double centred = ((cell + 0.5) / scale) - 0.5;
  if (mode == "half_pixel") return centred;
  if (mode == "pytorch_half_pixel") return to > 1 ? centred : 0;
  if (mode == "half_pixel_symmetric") return centred + (from / 2 * (1 - (to / (scale * from))));
  if (mode == "asymmetric") return cell / scale;
  // Where the length is rounded, ONNX's reference and ONNX Runtime put the corners apart.
  if (mode == "align_corners" && std::abs((scale * from) - to) < 1e-3)
    return to > 1 ? cell * (from - 1) / (to - 1) : 0;
  throw Unsupported{"coordinate_transformation_mode = " + mode + " is not supported here"};
}

double nearest_cell(const std::string& rounding, double place) {
  if (rounding == "floor") return std::floor(place);
  if (rounding == "ceil") return std::ceil(place);
  return rounding == "round_prefer_ceil" ? std::floor(place + 0.5) : std::ceil(place - 0.5);
}

struct Interpolation {
  bool cubic = false;
  double a = 0;  // of Keys 1981
  bool antialias = false;
  bool exclude_outside = false;

  double weight(double x) const {
    if (!cubic) return std::max(1 - x, 0.0);
    if (x <= 1) return ((((a + 2) * x) - (a + 3)) * x * x) + 1;
    return x < 2 ? a * ((((x - 5) * x + 8) * x) - 4) : 0;
  }

  // Of each cell of the input. Those beyond its ends repeat the outermost.
  std::vector<double> weights(const Stretch& stretch, double place) const {
    const double narrowing = antialias ? std::min(stretch.scale, 1.0) : 1;
    const auto last = static_cast<std::int64_t>(stretch.from) - 1;
    const auto reach = static_cast<std::int64_t>(2 / narrowing) + 1;
    std::vector<double> row(last + 1);
    double total = 0;
    for (auto cell = std::llround(place) - reach; cell <= std::llround(place) + reach; ++cell) {
      const auto inside = std::clamp<std::int64_t>(cell, 0, last);
      if (exclude_outside && inside != cell) continue;
      const double share = weight(std::abs(static_cast<double>(cell) - place) * narrowing);
      row[inside] += share;
      total += share;
    }
    for (auto& share : row) share /= total;
    return row;
  }
};

}  // namespace

Tensor resize(Call& call) {
  call.ignore("extrapolation_value");  // concerns tf_crop_and_resize
  const auto mode = call.text("mode", "nearest");
  if (mode != "nearest" && mode != "linear" && mode != "cubic")
    throw Unsupported{"mode = " + mode + " is not supported"};
  if (call.opset < 11 && mode == "nearest")
    throw Unsupported{"its rounding before operator set 11 is not supported"};
  const auto coordinates =
      call.text("coordinate_transformation_mode", call.opset < 11 ? "asymmetric" : "half_pixel");
  const auto rounding = call.text("nearest_mode", "round_prefer_floor");
  const Interpolation filter{mode == "cubic", call.number("cubic_coeff_a", -0.75F),
                             call.integer("antialias", 0) != 0,
                             call.integer("exclude_outside", 0) != 0};
  auto& build = call.build;
  auto x = call[0];
  for (const auto& stretch : read_stretches(call)) {
    const auto place = [&](std::int64_t cell) {
      return place_in_input(coordinates, stretch, static_cast<double>(cell));
    };
    if (stretch.scale == 1 && place(0) == 0) continue;
    const auto from = x.dims[stretch.axis];
    const auto to = static_cast<std::int64_t>(stretch.to);
    if (mode == "nearest") {
      const auto cells = build.generate(Type::kInt64, {to}, [&](std::int64_t cell) {
        return std::clamp(nearest_cell(rounding, static_cast<float>(place(cell))), 0.0,
                          stretch.from - 1);
      });
      x = build.gather(x, stretch.axis, *cells.integers);
      continue;
    }
    std::vector<double> row;
    const auto matrix = build.generate(Type::kFloat, {to, from}, [&](std::int64_t i) {
      if (i % from == 0) row = filter.weights(stretch, place(i / from));
      return row[i % from];
    });
    x = build.mix_along(x, stretch.axis, build.transpose(matrix, {1, 0}));
  }
  return x;
}

}  // namespace dxrun::onnx
