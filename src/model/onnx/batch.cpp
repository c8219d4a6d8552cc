#include <algorithm>

#include "base/error.hpp"
#include "model/onnx/passes.hpp"

namespace dxrun::onnx {
namespace {

// Place i along `axis` belongs to input (i / inner) % batch. Attention folds its heads, and a
// matrix product its tokens, into the batch's axis, so that axis may hold more than the batch.
struct Place {
  int axis = 0;
  std::int64_t inner = 1;

  bool operator==(const Place&) const = default;
};

class Unbatcher {
 public:
  Unbatcher(Program program, std::int64_t batch)
      : program_{std::move(program)}, batch_{batch}, places_(program_.size()) {}

  Program run() && {
    for (std::size_t id = 1; id < program_.size(); ++id) {
      if (program_[id].op != Op::kConstant) places_[id] = follow(program_[id]);
    }
    const auto& result = program_.back();
    if (stride_of(result.dims, places_.back()) * batch_ != elements_of(result.dims))
      throw InputError{"the batch is not the first axis of its output"};
    for (std::size_t id = 0; id < program_.size(); ++id) {
      if (program_[id].op != Op::kConstant) program_[id].dims[places_[id].axis] /= batch_;
    }
    return std::move(program_);
  }

 private:
  static std::int64_t stride_of(const Dims& dims, Place place) {
    return strides_of(dims)[place.axis] * place.inner;
  }

  static void require(bool apart, const Node& node) {
    if (apart) return;
    throw InputError{
        "\"{}\" mixes the inputs of a batch or treats them differently, and each is tested alone; "
        "export the model in evaluation mode",
        node.name};
  }

  Place reshaped(const Node& node, const Dims& from, Place place) const {
    const auto stride = stride_of(from, place);
    const auto strides = strides_of(node.dims);
    int axis = 0;
    while (strides[axis] > stride) ++axis;
    require(stride % strides[axis] == 0 && node.dims[axis] * strides[axis] % (stride * batch_) == 0,
            node);
    return {axis, stride / strides[axis]};
  }

  // Each constant has one reader, so it can be cut down in place.
  void keep_first_input(Node& constant, Place place, const Node& reader) const {
    if (constant.dims[place.axis] == 1) return;
    const auto stride = stride_of(constant.dims, place);
    auto& values = constant.as<Constant>().values;
    std::vector<float> kept;
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      const auto input = i / stride % batch_;
      if (input == 0) kept.push_back(values[i]);
      require(input == 0 || values[i] == values[i - stride], reader);
    }
    values = std::move(kept);
    constant.dims[place.axis] /= batch_;
  }

  Place of_operands(const Node& node) {
    const auto varies = [&](TensorId id) { return program_[id].op != Op::kConstant; };
    const auto place = places_[*std::ranges::find_if(node.operands, varies)];
    const int rank = static_cast<int>(node.dims.size());
    require(node.op != Op::kConcat || node.as<Concat>().axis != place.axis, node);
    for (bool first = true; const auto id : node.operands) {
      const bool product = node.op == Op::kMatMul && place.axis >= rank - 2;
      if (varies(id)) {
        require(places_[id] == place && program_[id].dims[place.axis] == node.dims[place.axis],
                node);
        require(!product || place.axis == rank - (first ? 2 : 1), node);
      } else if (!product) {
        keep_first_input(program_[id], place, node);
      }
      first = false;
    }
    return place;
  }

  Place follow(Node& node) {
    if (node.operands.size() > 1 || node.op == Op::kExpand) return of_operands(node);
    const auto place = places_[node.input()];
    const int rank = static_cast<int>(node.dims.size());
    switch (node.op) {
      case Op::kReshape:
        return reshaped(node, program_[node.input()].dims, place);
      case Op::kTranspose: {
        const auto& order = node.as<Transpose>().order;
        return {static_cast<int>(std::ranges::find(order, place.axis) - order.begin()),
                place.inner};
      }
      case Op::kConv:
      case Op::kMaxPool:
      case Op::kAveragePool:
        require(place.axis == 0, node);
        break;
      case Op::kDense:
        require(place.axis < rank - 1, node);
        break;
      case Op::kLayerNorm:
        require(place.axis < node.as<LayerNorm>().first_axis, node);
        break;
      case Op::kReduce:
        require(std::ranges::count(node.as<Reduction>().axes, place.axis) == 0, node);
        break;
      case Op::kPad:
        require(node.as<Pad>().before[place.axis] + node.as<Pad>().after[place.axis] == 0, node);
        break;
      case Op::kGather:
        require(place.axis != node.as<Gather>().axis, node);
        break;
      case Op::kSoftmax:
      case Op::kLogSoftmax:
        require(place.axis != node.as<Softmax>().axis, node);
        break;
      default:
        auto* affine = per_axis(node);
        if (affine == nullptr || place.axis != affine->axis) break;
        for (auto* part : {&affine->scales, &affine->centres}) {
          require(std::ranges::adjacent_find(*part, std::not_equal_to{}) == part->end(), node);
          part->resize(1);
        }
    }
    return place;
  }

  Program program_;
  std::int64_t batch_;
  std::vector<Place> places_;
};

}  // namespace

Program for_one_input(Program program, std::int64_t batch) {
  return batch == 1 ? std::move(program) : Unbatcher{std::move(program), batch}.run();
}

}  // namespace dxrun::onnx
