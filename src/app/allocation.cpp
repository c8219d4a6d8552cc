// Replaces the global allocation functions, because std::bad_alloc does not say what was asked for.
// It is linked into the program alone.
#include <algorithm>
#include <cstdlib>

#include "base/activity.hpp"

// NOLINTBEGIN(*-no-malloc,*-inconsistent-declaration-parameter-name)
void* operator new(std::size_t bytes) {
  void* memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw dxrun::OutOfMemory{bytes};
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(*-no-malloc,*-inconsistent-declaration-parameter-name)
