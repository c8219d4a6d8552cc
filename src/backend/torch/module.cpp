#include "backend/torch/module.hpp"

#include "backend/torch/device.hpp"
#include "base/build.hpp"

extern "C" [[gnu::visibility("default")]] const dxrun::TorchModule dxrun_torch_module{
    [] { return dxrun::build().source_hash; }, dxrun::make_torch_evaluator,
    dxrun::make_torch_learner, dxrun::use_gpu, dxrun::gpu_name};
