#pragma once

#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

namespace dxrun::lanes {

// Hands out zeroed arrays, aligned for the widest vector, that live as long as it does. They lie
// in huge pages where the system allows: a pass sweeps megabytes, more than the TLB maps otherwise.
class Arena {
 public:
  float* allocate(std::size_t floats);

 private:
  std::vector<std::unique_ptr<float, void (*)(void*)>> blocks_;
  std::span<float> free_;
};

}  // namespace dxrun::lanes
