// Finds the layer at which a copy parts from its reference, by signal to noise.
#pragma once

#include "experiment/study.hpp"

namespace dxrun {

struct LayerComparison {
  std::vector<Row> rows;  // of the table gate_layers, in the reference's order
  // Where the copy parts and what to try, or why no layer can be named.
  std::vector<std::string> sentences;
  std::optional<std::size_t> at_fault;  // among the rows

  bool names_layer() const { return at_fault.has_value(); }
};

// Collective. The trial's models are the reference and the copy, and `rows` are rows of its data.
LayerComparison compare_layers(StudyContext& context, const Trial& trial,
                               std::span<const std::uint32_t> rows);

}  // namespace dxrun
