#pragma once

#include <cstdint>
#include <string>

#include "backend/evaluator.hpp"
#include "backend/training.hpp"

namespace dxrun {

enum class Backend : std::uint8_t { kLanes, kTorch };

std::string name_of(Backend backend);

// "auto" takes lanes where every model suits it: a rule on the graphs, never a timing. Throws an
// InputError where "lanes" is asked for and cannot run a model.
Backend choose_backend(const std::string& request, const Models& models);

// For a domain's own models, whichever back end then runs them. Dense layers alone are matrix
// products, at which LibTorch is as good.
Backend choose_trainer(const Graph& graph);

// Moves the torch back end of this process to a GPU. Throws an InputError where there is none.
void use_cuda(int local_rank);
// "cpu" or "cuda". Bits differ between them, so it is part of cache keys and of a run's identity.
std::string torch_device_name();

std::unique_ptr<Evaluator> make_evaluator(Backend backend, const Models& models);

// Of its evaluators.
std::size_t slots_of(Backend backend, const Models& models);

// How many consecutive searches of a round must be batched together and with no others, so that
// their bits do not depend on the number of ranks. 1 where batching cannot change a bit.
std::size_t group_size(Backend backend, const Models& models);

std::unique_ptr<Learner> make_learner(Backend backend, const Graph& graph, double learning_rate);

}  // namespace dxrun
