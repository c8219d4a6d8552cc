#pragma once

#include "model/onnx/binding.hpp"
#include "model/onnx/import.hpp"

// A file's inputs and outputs, and how they meet a domain's. All throw an InputError.
namespace dxrun::onnx {

// The one input or, where each takes one column, the row that they make together.
Port input_of(const Document& document);
// The names of those columns; none for a model of one input.
std::vector<std::string> columns_of(const Document& document);
// What is compared of a column's name. scikit-learn's exporter turns all but letters and digits
// into underscores, and puts one before a leading digit.
std::string letters_and_digits(const std::string& name);
// A classifier's label is left aside: it follows from the scores.
std::vector<std::string> score_outputs(const Document& document);
// The one of those that holds the scores, by its name or its final softmax; empty if none shows it.
std::string evident_output(const Document& document);
bool is_label(const Port& output);
// The type of the operator that makes an output, behind changes of its form alone.
std::string last_operator(const Document& document, std::string output);

// `channels` are the domain's, or 0 where there is none.
std::string infer_layout(const Dims& dims, std::int64_t channels);
// Whether one input is a row of values, whatever axes of extent 1 stand around it.
bool is_flat(const Dims& dims);

// For preprocessed inputs of these dims. Infers the reading's layout and output name, and finds the
// signs that the ports show.
Binding bind_ports(const Document& document, const Dims& given, OnnxReading& reading);

}  // namespace dxrun::onnx
