#pragma once

#include "search/batching/batcher_cache.hpp"
#include "search/model_coverage.hpp"
#include "search/reader.hpp"

namespace dxrun {

// The observation is null where the input gives NaN or infinity.
using Observer = std::function<void(std::size_t input, std::size_t coverage, const Observation*)>;

// Writes an input, and returns what becomes its Activations::label.
using LabelledInputs = std::function<int(std::size_t, std::span<float>)>;

// Runs `count` inputs through one model, and shows them to each coverage's criterion, many at a
// time. For each coverage, the inputs are visited in order. `also` may read more from each pass.
void observe_inputs(Evaluator& evaluator, const Models& one,
                    std::span<const ModelCoverage* const> coverages, std::size_t count,
                    const LabelledInputs& fill, const Observer& visit,
                    const std::function<void(const Reader&)>& also = {});

// Shows each input to each of the model's coverages, unless its activations are not finite.
void observe_all(
    BatcherCache& batchers, const std::shared_ptr<const Model>& model,
    std::span<const ModelCoverage> coverages, const Dataset& inputs,
    const std::function<void(std::size_t row, std::size_t coverage, const Observation&)>& visit);

}  // namespace dxrun
