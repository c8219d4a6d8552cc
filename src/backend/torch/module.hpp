#pragma once

#include "backend/evaluator.hpp"
#include "backend/training.hpp"

namespace dxrun {

// LibTorch's bits change with the size of a batch, and in some versions with the place in it. So
// batches are padded to a fixed size, and are filled from one fixed group of searches.
inline constexpr std::size_t kTorchSlots = 32;
inline constexpr std::size_t kTorchGroup = 128;

// What the shared library exports under the name dxrun_torch_module.
struct TorchModule {
  std::string_view (*source_hash)();
  std::unique_ptr<Evaluator> (*make_evaluator)(const Models&);
  std::unique_ptr<Learner> (*make_learner)(const Graph&, double);
  std::string (*use_gpu)(int local_rank);
};

std::unique_ptr<Evaluator> make_torch_evaluator(const Models& models);
std::unique_ptr<Learner> make_torch_learner(const Graph& graph, double learning_rate);

}  // namespace dxrun
