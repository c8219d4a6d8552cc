// The forward passes of measures, profiles and the studies of criteria.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/trial.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {

// Whether other measures, ranks or studies are likely to look at the same inputs.
enum class Recurs : std::uint8_t { kNo, kYes };

// Runs one model, forward only. If the model is large and the inputs recur, what is read about an
// input goes into the cache, and a pass is computed only for what the cache lacks. The bits are
// the same either way.
std::unique_ptr<Evaluator> observing_evaluator(BatcherCache& batchers,
                                               const std::shared_ptr<const Model>& model,
                                               Recurs recurs);

bool caches_observations_of(const Backend& backend, const std::shared_ptr<const Model>& model);

// Whether a trial only runs its seeds, on models whose observations go into the cache.
bool observes_while_searching(const Trial& trial, const Backend& backend);
// For such a trial. Its passes also leave in the cache what its measures will read.
std::shared_ptr<Batcher> observing_batcher(BatcherCache& batchers, const Trial& trial);

// Whether a pass costs far more than looking it up, or than scoring the input by a criterion.
bool is_large(const Model& model);

// How many inputs those evaluators have run through a model on this rank.
std::uint64_t observing_passes();

// For a command that times passes. From here on, this rank computes all of them.
void stop_caching_observations();

}  // namespace dxrun
