// A model of text, as the rest of dxrun meets it.
#pragma once

#include "input/dataset.hpp"
#include "model/onnx/import.hpp"

namespace dxrun {

// Appends it to a graph that has only its input. Throws an InputError, or Unsupported where the
// binding is complete and only the graph is lacking.
void append_text_model(const onnx::Document& document, onnx::Binding& binding, OnnxReading& reading,
                       Graph& graph);

// Null unless the model takes tokens.
const TextPorts* token_ports_of(const Model& model);

// Where each model's part of a gradient starts, and last its size. The gradient by a text is that
// by each model's embeddings of its tokens, in turn. A model that has no gradients has no part.
std::vector<std::size_t> gradient_starts(const Models& models, std::span<const float> text);
// For any kind of input.
std::size_t gradient_size(const Models& models, std::span<const float> input);

// A sentence for each model that cuts some of these texts. Throws an InputError for a text that has
// no tokens.
std::vector<std::string> notes_on_cut_texts(const Models& models, const Dataset& texts,
                                            const std::string& of_what);

}  // namespace dxrun
