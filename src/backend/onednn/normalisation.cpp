#include "backend/onednn/kernels.hpp"
#include "backend/onednn/steps.hpp"

namespace dxrun::onednn {
namespace {

class NormalisationStep final : public Step {
 public:
  NormalisationStep(const Node& node, Index length, ArrayId x, ArrayId y)
      : node_{node}, length_{length} {
    inputs = {x};
    outputs = {y};
    saved = {node.op == Op::kSoftmax ? y : x};
  }

  void forward(Arrays& arrays) override {
    const float* x = arrays.values(inputs[0]);
    float* y = arrays.make(outputs[0]);
    for (Index i = 0; i < size_; i += length_) {
      if (node_.op == Op::kSoftmax) {
        kernels().softmax(length_, x + i, y + i);
      } else {
        kernels().layer_norm(length_, node_.as<LayerNorm>().epsilon, node_.weights.data(),
                             node_.bias.data(), x + i, y + i);
      }
    }
  }

  // The gradient is changed in place.
  void backward(Arrays& arrays) override {
    const float* values = arrays.values(saved[0]);
    const auto buffer = arrays.take_gradient(outputs[0]);
    for (Index i = 0; i < size_; i += length_) {
      float* row = buffer.get() + i;
      if (node_.op == Op::kSoftmax) {
        kernels().softmax_backward(length_, values + i, row, row);
      } else {
        kernels().layer_norm_backward(length_, node_.as<LayerNorm>().epsilon, node_.weights.data(),
                                      values + i, row, row);
      }
    }
    arrays.add_gradient(inputs[0], buffer);
  }

 private:
  const Node& node_;
  Index length_;
  Index size_ = elements_of(node_.dims);
};

}  // namespace

std::unique_ptr<Step> normalisation(const Node& node, Index length, ArrayId x, ArrayId y) {
  return std::make_unique<NormalisationStep>(node, length, x, y);
}

}  // namespace dxrun::onednn
