#include "backend/torch/device.hpp"

#include <array>
#include <cstdlib>
#include <stdexcept>

#include <ATen/Context.h>
#include <dlfcn.h>

namespace dxrun {
namespace {

c10::Device chosen{c10::kCPU};

// ATen names a GPU only through CUDA's headers, which a build for the CPU lacks. So we ask the
// driver, which LibTorch has loaded.
template <class... Arguments>
void call_driver(const std::string& name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = driver != nullptr ? dlsym(driver, name.c_str()) : nullptr;
  if (function == nullptr || reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) != 0)
    throw std::runtime_error{"the CUDA driver's " + name + " failed"};
}

}  // namespace

c10::Device torch_device() { return chosen; }

std::string use_gpu(int local_rank) {
  if (!at::Context::hasCUDART() && !at::hasCUDA()) return "this build's LibTorch has no CUDA";
  const auto count = at::detail::getCUDAHooks().deviceCount();
  if (count == 0) return "no GPU is visible";
  // cuDNN takes another algorithm, with other bits, when its workspace does not fit. So what a rank
  // computed would depend on the memory that the other ranks of its GPU held at that moment.
  if (local_rank >= count) {
    return "a node has more ranks than the " + std::to_string(count) +
           " GPUs that they see; start one rank for each GPU, and under Slurm add --gpu-bind=none";
  }
  // A result must not depend on timing, and a verdict needs all of a float's digits.
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);
  auto& context = at::globalContext();
  context.setDeterministicAlgorithms(true, /*warn_only=*/false);
  context.setBenchmarkCuDNN(false);
  context.setAllowTF32CuDNN(false);
  context.setAllowTF32CuBLAS(false);
  chosen = {c10::kCUDA, static_cast<c10::DeviceIndex>(local_rank)};
  return "";
}

std::string gpu_name() {
  int device = 0;
  call_driver("cuDeviceGet", &device, int{chosen.index()});
  std::array<char, 256> name{};
  call_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
  return name.data();
}

}  // namespace dxrun
