#include "backend/torch/device.hpp"

#include <cstdlib>

#include <ATen/Context.h>

namespace dxrun {
namespace {

c10::Device chosen{c10::kCPU};

}  // namespace

c10::Device torch_device() { return chosen; }

std::string use_gpu(int local_rank) {
  if (!at::Context::hasCUDART() && !at::hasCUDA()) return "this build's LibTorch has no CUDA";
  const auto count = at::detail::getCUDAHooks().deviceCount();
  if (count == 0) return "no GPU is visible";
  // A result must not depend on timing, and a verdict needs all of a float's digits.
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);
  auto& context = at::globalContext();
  context.setDeterministicAlgorithms(true, /*warn_only=*/false);
  context.setBenchmarkCuDNN(false);
  context.setAllowTF32CuDNN(false);
  context.setAllowTF32CuBLAS(false);
  chosen = {c10::kCUDA, static_cast<c10::DeviceIndex>(local_rank % count)};
  return "";
}

}  // namespace dxrun
