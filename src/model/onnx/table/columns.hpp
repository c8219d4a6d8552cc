// How a file takes the columns of a table.
#pragma once

#include "model/onnx/binding.hpp"

namespace dxrun::onnx {

struct TakenColumn {
  std::string name;  // empty where the file takes the row as one input
  Type type = Type::kFloat;
  bool is_read = true;
  bool is_category = false;  // the file encodes it itself
  std::vector<Cell> known;   // the categories that its encoders list
  bool fails_on_others = false;

  bool is_exact() const { return type == Type::kDouble || is_wide(type); }
};

// In the file's order. There are none unless it takes a row. Throws an InputError.
std::vector<TakenColumn> taken_columns(const Document& document);
// The one that takes a table's column by this name, if there is one.
std::optional<TakenColumn> column_named(std::span<const TakenColumn> columns,
                                        const std::string& name);
// Features that those columns accept, for trying a file without data.
std::shared_ptr<const std::vector<Feature>> made_up_table(std::span<const TakenColumn> columns);

// Fills in what the binding needs to give the file a table's own values. Throws an InputError for
// a column that the file cannot take. Returns why only ONNX Runtime can run it, or else nothing.
std::string bind_table(const Document& document, const std::vector<Feature>& features,
                       bool is_standardised, Binding& binding);
// Tries the file on gaps. Throws an InputError unless it answers them.
void require_gaps_handled(const Binding& binding);
// Says once that a model gets this feature in fewer digits than it has.
void warn_of_rounding(const Feature& feature);

}  // namespace dxrun::onnx
