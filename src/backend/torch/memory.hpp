#pragma once

namespace dxrun {

// While one lives, freed tensors are kept for the next of their size. Every pass asks for the same
// sizes, and malloc would fragment its heap over them and fault their pages in afresh. With
// its thresholds raised by mallopt, it still needs a tenth more memory for ResNet-50.
class MemoryPool {
 public:
  MemoryPool();
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  // Gives back what is kept.
  ~MemoryPool();
};

}  // namespace dxrun
