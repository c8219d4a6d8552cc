#pragma once

#include "backend/onednn/library.hpp"

namespace dxrun::onednn {

// A 3x3 convolution by Winograd's method, which oneDNN does not have for CPUs. With `backward`, it
// leads from the gradient by the output to that by the input.
LinearMap pack_winograd(Pool& pool, const Node& conv, const Dims& input, bool backward);

}  // namespace dxrun::onednn
