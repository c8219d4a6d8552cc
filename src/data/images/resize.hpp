#pragma once

#include "data/images/image.hpp"
#include "data/images/resampling.hpp"

namespace dxrun {

// How images of any size come to have that of the input.
struct Fit {
  Shape target;
  bool stretch = false;
  int shorter_side = 0;  // 0 for no resizing
  Filter filter = Filter::kBilinear;
  bool crop = false;

  // The size before cropping. Throws an InputError where that does not lead to the target.
  Shape resized(Shape source, const std::string& file) const;
  Encoded apply(Image image, const std::string& file) const;
};

}  // namespace dxrun
