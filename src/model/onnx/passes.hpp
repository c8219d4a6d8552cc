#pragma once

#include <optional>

#include "model/onnx/builder.hpp"
#include "model/onnx/import.hpp"

// The steps from a document to a graph, in order. Each throws an InputError.
namespace dxrun::onnx {

// The operators that `output` depends on. Each comes after those that it reads, which is not the
// order of every converter's files.
std::vector<const Operator*> needed_for(const Document& document, const std::string& output);
// Whether a stored shape further on fixes the batch at 1, although the input leaves it open.
bool takes_only_one(const Document& document, const std::string& output);
// 1 if the first layer with weights takes grey images of so many pixels, and otherwise 3.
int channels_taken(const Document& document, const std::string& output, std::int64_t pixels);

// Follows the operators that `output` depends on, for an input of these dims.
Program lower(const Document& document, const Binding& binding, const Dims& input,
              const std::string& output);

// From a program for `batch` inputs to that for one. Refuses one in which they meet.
Program for_one_input(Program program, std::int64_t batch);

// Cancels changes of layout, and folds biases and batch norms into the weights before them.
Program simplify(Program program);

// Keeps one of its output's values.
Program with_one_output(Program program, std::int64_t index);
// Whether it ends in a softmax or in sigmoids.
void find_signs(const Program& program, OutputSigns& signs);
// Throws where a model that gives so many values cannot be read in that form.
void require_fit(OutputForm form, std::int64_t size);
// Gives the program the ending that Graph::scores() describes.
Program with_scores(Program program, OutputForm form);

// Appends the program to a graph whose last tensor is its input, and finds the layers.
void append_with_layers(Program program, Graph& graph);

// The steps from simplify() on. It finds the reading's signs.
void append_program(Program program, bool channels_last, OnnxReading& reading, Graph& graph);

// In place of all those steps, where one has thrown Unsupported.
void append_opaque(const Document& document, Binding& binding, OnnxReading& reading, Graph& graph);

// Drops the nodes that `result` does not depend on, but never the input.
Program prune(Program program, TensorId result);
void renumber(Node& node, const std::vector<TensorId>& new_ids);
// The axis of `to` that holds the same places as `axis` of `from`, if a reshape keeps it whole.
std::optional<int> same_axis(const Dims& from, int axis, const Dims& to);
// Whether each element of its result depends on that element of one operand only.
bool is_pointwise(const Node& node);
// An affine node's attributes or a quantiser's grid, if they have several values; otherwise null.
Affine* per_axis(Node& node);

}  // namespace dxrun::onnx
