#include <algorithm>
#include <cmath>

#include "model/onnx/call.hpp"

namespace dxrun::onnx {
namespace {

Dims required(std::optional<Dims> list, std::string_view name) {
  if (!list) throw InputError{"lacks its {}", name};
  return std::move(*list);
}

// Gathers `count` places of an axis.
Tensor pick(Call& call, const Tensor& x, int axis, std::int64_t count,
            const std::function<std::int64_t(std::int64_t)>& place) {
  return call.build.gather(x, axis, *call.build.generate(Type::kInt64, {count}, place).integers);
}

Tensor constant(Call& call) {
  for (const auto* name : {"value", "value_float", "value_floats", "value_int", "value_ints"}) {
    if (const auto given = call.numbers(name)) return *given;
  }
  throw Unsupported{"holds a kind of value that is not supported"};
}

Tensor constant_of_shape(Call& call) {
  const auto value = call.numbers("value").value_or(scalar(0));
  return call.build.expand(call.build.reshape(value, {}), integers_of(call.constant(0)));
}

Tensor range(Call& call) {
  call.ignore("stash_type");
  const double first = call.value(0);
  const double step = call.value(2);
  const auto count = integers_of(call.build.generate(Type::kInt64, {}, [&](std::int64_t /*index*/) {
    return std::max(std::ceil((call.value(1) - first) / step), 0.0);
  }));
  return call.build.generate(
      call[0].type, count, [&](std::int64_t i) { return first + (static_cast<double>(i) * step); });
}

Tensor shape(Call& call) {
  const auto& dims = call[0].dims;
  const auto rank = std::ssize(dims);
  const auto bound = [&](const std::string& name, std::int64_t fallback) {
    const auto given = call.integer(name, fallback);
    return std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const auto first = bound("start", 0);
  return integer_list({dims.begin() + first, dims.begin() + std::max(first, bound("end", rank))});
}

Tensor reshape(Call& call) {
  const auto& x = call[0];
  auto dims = integers_of(call.constant(1));
  const bool copies = call.integer("allowzero", 0) == 0;
  for (std::size_t axis = 0; copies && axis < std::min(dims.size(), x.dims.size()); ++axis) {
    if (dims[axis] == 0) dims[axis] = x.dims[axis];
  }
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    check_size(dims);
    *open = x.size() / std::max<std::int64_t>(elements_of(dims), 1);
  }
  return call.build.reshape(x, dims);
}

Tensor flatten(Call& call) {
  const auto& x = call[0];
  const auto given = call.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : axis_in(x.rank(), given);
  const std::span dims{x.dims};
  return call.build.reshape(x, {elements_of(dims.first(axis)), elements_of(dims.subspan(axis))});
}

Tensor squeeze(Call& call) {
  const auto& x = call[0];
  const auto axes = axes_in(x.rank(), call.list("axes", 1).value_or(Dims{}));
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.dims[axis] != 1 : !std::ranges::binary_search(axes, axis))
      dims.push_back(x.dims[axis]);
  }
  return call.build.reshape(x, dims);
}

Tensor unsqueeze(Call& call) {
  auto dims = call[0].dims;
  const auto axes = required(call.list("axes", 1), "axes");
  check_size(Dims(axes.size(), 1));
  for (const auto axis : axes_in(static_cast<int>(dims.size() + axes.size()), axes))
    dims.insert(dims.begin() + axis, 1);
  return call.build.reshape(call[0], dims);
}

Tensor transpose(Call& call) {
  auto reversed = counting(call[0].rank());
  std::ranges::reverse(reversed);
  return call.build.transpose(call[0], call.list("perm").value_or(reversed));
}

Tensor gather(Call& call) {
  const auto& x = call[0];
  const int axis = axis_in(x.rank(), call.integer("axis", 0));
  auto indices = integers_of(call.constant(1));
  for (auto& index : indices) index += index < 0 ? x.dims[axis] : 0;
  auto dims = x.dims;
  dims.insert(dims.erase(dims.begin() + axis), call[1].dims.begin(), call[1].dims.end());
  return call.build.reshape(call.build.gather(x, axis, indices), dims);
}

// The axes that the indices address, with the batch's axes before them, become one to gather from.
Tensor gather_tuples(Call& call) {
  const auto& x = call[0];
  const auto& tuples = call.constant(1);
  const auto batch_axes = call.integer("batch_dims", 0);
  if (batch_axes < 0 || batch_axes >= tuples.rank() || tuples.size() == 0 ||
      batch_axes + tuples.dims.back() > x.rank() ||
      !std::equal(x.dims.begin(), x.dims.begin() + batch_axes, tuples.dims.begin())) {
    throw InputError{"indices of shape {} do not fit an input of shape {}", text_of(tuples.dims),
                     text_of(x.dims)};
  }
  const auto length = tuples.dims.back();
  const auto count = tuples.size() / length;
  const auto in_batch = count / elements_of(std::span{x.dims}.first(batch_axes));
  const auto indices = integers_of(tuples);
  const auto place = [&](std::int64_t tuple) {
    auto sum = tuple / in_batch;
    for (std::int64_t i = 0; i < length; ++i) {
      const auto extent = x.dims[batch_axes + i];
      const auto index = indices[(tuple * length) + i];
      if (index < -extent || index >= extent)
        throw InputError{"reads past axis {} of shape {}", batch_axes + i, text_of(x.dims)};
      sum = (sum * extent) + (index < 0 ? index + extent : index);
    }
    return sum;
  };
  const auto rest = x.dims.begin() + batch_axes + length;
  Dims joined{elements_of({x.dims.begin(), rest})};
  Dims dims{tuples.dims.begin(), tuples.dims.end() - 1};
  for (auto* part : {&joined, &dims}) part->insert(part->end(), rest, x.dims.end());
  return call.build.reshape(pick(call, call.build.reshape(x, joined), 0, count, place), dims);
}

Tensor slice(Call& call) {
  auto x = call[0];
  const auto starts = required(call.list("starts", 1), "starts");
  const auto ends = required(call.list("ends", 2), "ends");
  const auto axes = call.list("axes", 3).value_or(counting(std::ssize(starts)));
  const auto steps = call.list("steps", 4).value_or(Dims(starts.size(), 1));
  if (ends.size() != starts.size() || axes_in(x.rank(), axes).size() != starts.size() ||
      steps.size() != starts.size() || std::ranges::count(steps, 0) > 0) {
    throw InputError{"its starts, ends, axes and steps do not fit"};
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = axis_in(x.rank(), axes[i]);
    const auto extent = x.dims[axis];
    if (extent == 0) continue;
    const auto step = steps[i];
    const auto bound = [&](std::int64_t given, std::int64_t low) {
      return std::clamp(given < 0 ? given + extent : given, low, step > 0 ? extent : extent - 1);
    };
    const auto first = bound(starts[i], 0);
    const auto span = (bound(ends[i], step > 0 ? 0 : -1) - first) * (step > 0 ? 1 : -1);
    x = pick(call, x, axis, span > 0 ? ((span - 1) / std::abs(step)) + 1 : 0,
             [&](std::int64_t k) { return first + (k * step); });
  }
  return x;
}

Tensor split(Call& call) {
  const auto& x = call[0];
  const int axis = axis_in(x.rank(), call.integer("axis", 0));
  const auto extent = x.dims[axis];
  const auto parts = static_cast<std::int64_t>(call.outputs());
  call.require("num_outputs", parts);
  Dims even(parts, (extent + parts - 1) / parts);
  even.back() = extent - (even.front() * (parts - 1));
  const auto sizes = call.list("split", 1).value_or(even);
  std::vector<Tensor> results;
  std::int64_t first = 0;
  for (const auto size : sizes) {
    results.push_back(pick(call, x, axis, size, [&](std::int64_t i) { return first + i; }));
    first += size;
  }
  if (first != extent || std::ssize(sizes) != parts)
    throw InputError{"its parts do not fit its input"};
  call.further_outputs.assign(results.begin() + 1, results.end());
  return results.front();
}

Tensor tile(Call& call) {
  auto x = call[0];
  const auto repeats = integers_of(call.constant(1));
  check_size(repeats);
  if (repeats.size() != x.dims.size()) throw InputError{"needs one count for each axis"};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto extent = x.dims[axis];
    x = pick(call, x, axis, extent * repeats[axis], [&](std::int64_t i) { return i % extent; });
  }
  return x;
}

// The cell that padding other than a constant repeats at `place`.
std::int64_t source_of(const std::string& mode, std::int64_t place, std::int64_t extent) {
  if (mode == "edge" || extent == 1) return std::clamp<std::int64_t>(place, 0, extent - 1);
  if (mode == "wrap") return ((place % extent) + extent) % extent;
  const auto period = 2 * (extent - 1);
  const auto phase = std::abs(place) % period;
  return std::min(phase, period - phase);
}

Tensor pad(Call& call) {
  auto x = call[0];
  const auto mode = call.text("mode", "constant");
  if (mode != "constant" && mode != "edge" && mode != "reflect" && mode != "wrap")
    throw Unsupported{"mode = " + mode + " is not supported"};
  const auto pads = required(call.list("pads", 1), "pads");
  const auto axes = call.list("axes", 3).value_or(counting(x.rank()));
  const auto vast = [](std::int64_t cells) { return std::abs(cells) > kMostElements; };
  if (pads.size() != 2 * axes_in(x.rank(), axes).size() || x.size() == 0 ||
      std::ranges::any_of(pads, vast))
    throw InputError{"its pads do not fit its input"};
  auto dims = x.dims;
  Pad padding{Dims(dims.size()), Dims(dims.size()),
              call.has(2) ? static_cast<float>(call.value(2)) : call.number("value", 0)};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = axis_in(x.rank(), axes[i]);
    const auto extent = x.dims[axis];
    padding.before[axis] = pads[i];
    padding.after[axis] = pads[i + axes.size()];
    dims[axis] += pads[i] + pads[i + axes.size()];
    if (std::min(pads[i], pads[i + axes.size()]) < 0)
      throw Unsupported{"negative pads are not supported"};
    if (mode == "constant") continue;
    x = pick(call, x, axis, dims[axis],
             [&](std::int64_t k) { return source_of(mode, k - pads[i], extent); });
  }
  if (dims == x.dims) return x;
  return call.build.add({.op = Op::kPad, .attributes = padding, .dims = dims}, {x});
}

Tensor vectorise(Call& call) {
  const auto widths = required(call.list("inputdimensions"), "inputdimensions");
  const auto parts = call.inputs();
  const auto width_of = [](const Tensor& part) { return part.rank() == 2 ? part.dims[1] : -1; };
  if (!std::ranges::equal(parts, widths, {}, width_of))
    throw Unsupported{"cutting or padding its inputs is not supported"};
  return call.build.concat(parts, 1);
}

Tensor dropout(Call& call) {
  call.ignore("ratio");
  call.ignore("seed");
  if (call.has(2) && call.value(2) != 0)
    throw InputError{"is in training mode; export the model in evaluation mode"};
  return call[0];
}

}  // namespace

Lowerings shape_operators() {
  return {
      {"Concat",
       [](Call& call) {
         return call.build.concat(call.inputs(), axis_in(call[0].rank(), call.integer("axis")));
       }},
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"Dropout", dropout},
      {"Expand",
       [](Call& call) { return call.build.expand(call[0], integers_of(call.constant(1))); }},
      {"Flatten", flatten},
      {"Gather", gather},
      {"GatherND", gather_tuples},
      {"Identity", [](Call& call) { return call[0]; }},
      {"Pad", pad},
      {"Range", range},
      {"Reshape", reshape},
      {"Shape", shape},
      {"Size", [](Call& call) { return call.build.reshape(integer_list({call[0].size()}), {}); }},
      {"Slice", slice},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
      {"ai.onnx.ml.FeatureVectorizer", vectorise},
      {"ai.onnx.ml.ZipMap",
       [](Call& call) {  // a class is its place in the list
         call.ignore("classlabels_int64s");
         call.ignore("classlabels_strings");
         return call[0];
       }},
  };
}

}  // namespace dxrun::onnx
