#pragma once

#include "backend/onednn/layout.hpp"

// The steps other than the elementwise one. Each keeps a reference to its node.
namespace dxrun::onednn {

// linear.cpp. Images have their channels innermost, and a dense layer its features.
bool takes_winograd(const Node& conv, const Dims& input);
std::unique_ptr<Step> convolution(Pool& pool, const Node& conv, const View& x, ArrayId y);
std::unique_ptr<Step> dense(Pool& pool, const Node& node, const View& x, ArrayId y);
// In each view, one of the last two axes has a stride of 1.
std::unique_ptr<Step> matrix_product(Arrays& arrays, const View& a, const View& b, const View& y);

// pooling.cpp
std::unique_ptr<Step> max_pool(Arrays& arrays, const Node& node, const View& x, ArrayId y);
std::unique_ptr<Step> average_pool(const Node& node, const View& x, ArrayId y);

// normalisation.cpp. A softmax or a layer norm of each run of `length` values.
std::unique_ptr<Step> normalisation(const Node& node, std::int64_t length, ArrayId x, ArrayId y);

// rearrangement.cpp. Slices, concatenations, padding, broadcasts and sums along axes.
struct Rearrangement {
  struct Part {
    ArrayId source;
    Move move;
  };
  std::vector<Part> parts;
  std::optional<float> background;  // what the result holds before the parts come
  std::optional<float> sum_scale;   // with it, the parts are scaled and added
};
std::unique_ptr<Step> rearrangement(Rearrangement rule, ArrayId y);

}  // namespace dxrun::onednn
