// The one place that decides what a model gives.
#pragma once

#include "experiment/output_sample.hpp"
#include "model/entry.hpp"

namespace dxrun {

struct OutputDecision {
  std::string key;       // for `output`; empty where there is no evidence
  std::string evidence;  // in words
};

// For a model whose key `output` leaves something open. `sample` is called only where its file and
// the domain do not tell.
OutputDecision decide_output(const Model& model, const InputSpace& space,
                             const std::function<const OutputSample&()>& sample);

// Does so for models that are compared, and so must be of one kind, and reads them accordingly.
// `inputs` may give null, and `of_others` is the kind of further such models. Models without
// evidence stay of unknown kind.
void decide_outputs(std::span<ModelEntry* const> entries, const InputSpace& space,
                    const std::function<const Dataset*()>& inputs,
                    OutputKind of_others = OutputKind::kUnknown);

// Throws an InputError where a file that is read as logits gives probabilities on this data.
void require_true_logits(const Model& model, const Dataset& data);

// What the user is told of a model of unknown kind.
std::string output_is_required(const Model& model);

}  // namespace dxrun
