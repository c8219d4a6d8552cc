// ONNX's Resize, one axis after the other: a gather for the nearest cell, and otherwise a matrix.
#include <algorithm>
#include <cmath>

#include "data/images/resampling.hpp"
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
  const Kernel kernel{mode == "cubic" ? Filter::kBicubic : Filter::kBilinear,
                      call.number("cubic_coeff_a", -0.75F),
                      call.integer("exclude_outside", 0) == 0};
  const bool antialias = call.integer("antialias", 0) != 0;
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
    const double spread = antialias ? std::max(1 / stretch.scale, 1.0) : 1;
    Taps row;
    const auto matrix = build.generate(Type::kFloat, {to, from}, [&](std::int64_t i) {
      if (i % from == 0) row = taps_at(place(i / from) + 0.5, spread, from, kernel);
      const std::size_t cell = i % from;
      return cell >= row.first && cell - row.first < row.weights.size()
                 ? row.weights[cell - row.first]
                 : 0;
    });
    x = build.mix_along(x, stretch.axis, build.transpose(matrix, {1, 0}));
  }
  return x;
}

}  // namespace dxrun::onnx
