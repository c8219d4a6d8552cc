#pragma once

#include "data/formats/array.hpp"

namespace dxrun {

// MNIST's format, with any of its six types of number. Throws an InputError.
Array parse_idx(std::string bytes, const std::string& file);

}  // namespace dxrun
