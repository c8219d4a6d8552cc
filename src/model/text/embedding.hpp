#pragma once

#include <set>

#include "model/text/text_ports.hpp"

namespace dxrun {

// A model of text, cut behind the lookup of its tokens' embeddings. Those are real numbers, and so
// what follows has a gradient by them.
struct EmbeddedModel {
  // Its one input takes the embeddings. The file's own inputs are to be given as constants.
  onnx::Document rest;
  onnx::Tensor table;  // [id][feature]
  // The ids that the rest can tell from others, such as that of padding.
  std::set<std::int64_t> special_ids;
};

// Throws Unsupported where the ids are used in any other way.
EmbeddedModel cut_at_embedding(const onnx::Document& document, const std::string& ids,
                               const std::string& output);

// Keeps only the shapes of the weights that nothing but dense layers read.
void drop_dense_weights(onnx::Document& document);

}  // namespace dxrun
