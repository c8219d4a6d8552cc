#pragma once

#include "model/onnx/binding.hpp"
#include "model/onnx/runtime/runtime.hpp"

namespace dxrun::onnx {

// Runs a model in ONNX Runtime or in Python, one input at a time. So no input can change another's
// result, as it would in a batch that is quantised as a whole. Inputs are preprocessed, with
// channels first.
class Runner {
 public:
  explicit Runner(Binding binding);
  // By its file or, if it is made of layers, by their export.
  static Runner of(const Model& model);
  // Also gives these tensors of the file's main graph. ONNX Runtime may then fuse other operators.
  static Runner exposing(const Binding& binding, const Document& document,
                         const std::vector<std::string>& tensors);

  // Where the file gets a table's own values, this puts them back from the row as it is held.
  void restore_cells(std::span<const float> row, std::span<float> input) const;

  // The output as the file gives it, the exposed tensors and, if asked, the label at that place.
  Reply run(std::span<const float> input, std::optional<std::size_t> label = {});
  // What Graph::answer() holds. The logits of classes are right up to a shift that they share. A
  // deciding label's class is lifted just above the others.
  std::vector<float> scores(std::span<const float> input);

 private:
  Runner(Binding binding, const std::string& bytes);
  std::vector<float> logits(std::vector<float> values) const;

  std::vector<Argument> arguments_for(std::span<const float> input) const;
  bool gets_own_value(const Feature& feature, float held) const;
  std::vector<Argument> text_for(std::span<const float> input) const;
  std::vector<float> pooled(std::span<const float> input, std::span<const float> by_token) const;
  std::vector<Argument> cells_for(std::span<const float> input) const;

  Binding binding_;
  std::unique_ptr<Session> session_;
  std::vector<std::string> exposed_;
};

std::vector<float> with_channels_last(std::span<const float> image, std::size_t channels);
std::string runtime_version();

}  // namespace dxrun::onnx
