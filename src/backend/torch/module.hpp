#pragma once

#include "backend/evaluator.hpp"
#include "backend/training.hpp"

namespace dxrun {

// What the shared library exports under the name dxrun_torch_module.
struct TorchModule {
  std::string_view (*source_hash)();
  std::unique_ptr<Evaluator> (*make_evaluator)(const Models&, std::size_t slots);
  std::unique_ptr<Learner> (*make_learner)(const Graph&, double);
  std::string (*use_gpu)(int local_rank);
  std::string (*gpu_name)();
};

std::unique_ptr<Evaluator> make_torch_evaluator(const Models& models, std::size_t slots);
std::unique_ptr<Learner> make_torch_learner(const Graph& graph, double learning_rate);

}  // namespace dxrun
