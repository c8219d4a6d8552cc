#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "input/input_space.hpp"

namespace dxrun {

inline constexpr Shape kCifarShape{3, 32, 32};

struct CifarRecord {
  int label;
  std::string_view planes;  // red, green and blue, within the batch

  // With the channels innermost.
  Encoded pixels() const;
};

// A batch file of CIFAR-10's binary version. Throws an InputError.
std::vector<CifarRecord> parse_cifar_batch(std::string_view bytes, const std::string& file);

}  // namespace dxrun
