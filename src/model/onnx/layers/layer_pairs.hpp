#pragma once

#include <span>

#include "model/onnx/layers/file_layers.hpp"

namespace dxrun::onnx {

// For each of a reference's layers, the same layer of a copy, if it can be told. Two layers of one
// kind are paired by the name of a tensor or of their first operator. The rest are paired where
// they are the only ones of their kind, depth and number of weights.
std::vector<std::optional<std::size_t>> pair_layers(const Document& reference,
                                                    std::span<const FileLayer> ours,
                                                    const Document& copy,
                                                    std::span<const FileLayer> theirs);

}  // namespace dxrun::onnx
