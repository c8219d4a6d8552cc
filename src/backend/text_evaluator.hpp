#pragma once

#include "backend/evaluator.hpp"

namespace dxrun {

// Whether they run through make_text_evaluator().
inline bool take_tokens(const Models& models) {
  return !models.empty() && models.front()->graph.token_graphs() != nullptr;
}

// Has one slot. It tokenises a text for each model, and runs the embeddings through an evaluator
// that `make` gives for their length. A tensor of tokens is read in the shape that the model's own
// graph has, whose first and last places stand for the text's first and last tokens.
std::unique_ptr<Evaluator> make_text_evaluator(const Models& models, EvaluatorFactory make);

}  // namespace dxrun
