#pragma once

#include <string>

#include <c10/core/Device.h>

namespace dxrun {

// Where this process keeps its tensors: the CPU, until use_gpu() succeeds.
c10::Device torch_device();

// Takes the GPU of this local rank. Returns what stands in the way, if anything.
std::string use_gpu(int local_rank);

// The model of the GPU that use_gpu() took, such as "NVIDIA H100 80GB HBM3".
std::string gpu_name();

}  // namespace dxrun
