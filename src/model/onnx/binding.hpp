#pragma once

#include <optional>

#include "base/files.hpp"
#include "input/feature.hpp"
#include "model/onnx/declared/integer_scales.hpp"
#include "model/onnx/document.hpp"
#include "model/text/text_ports.hpp"

namespace dxrun::onnx {

// How a file's inputs are filled from a preprocessed input, and how its output gives scores.
struct Binding {
  struct Input {
    Type type = Type::kFloat;
    Dims dims;                           // with a batch of `batch`
    std::optional<std::size_t> feature;  // the only one that it takes
  };

  fs::path file;
  std::vector<Input> inputs;
  std::int64_t batch = 1;  // where the file fixes a larger one, it is filled with copies
  int last_channels = 0;   // their number, where they go last; otherwise 0
  // A table's features, with texts spelt as the file knows them. Null where floats say it all.
  std::shared_ptr<const std::vector<Feature>> features;
  std::shared_ptr<const TextPorts> text;  // null unless the inputs are texts
  bool is_standardised = false;           // the file gets that table's numbers preprocessed

  std::size_t output = 0;
  std::vector<std::string> other_outputs;  // that could be tested instead
  std::vector<std::string> classes;
  std::vector<std::string> listed_names;  // by its metadata, if there is one for each score
  std::optional<std::int64_t> output_index;
  OutputForm form = kOutputForms.front();
  bool is_reversed = false;  // its two scores are in the opposite order to its classes
  // The output that gives the class, where that need not be the one with the top score.
  std::optional<std::size_t> deciding_label;
  bool logarithms = false;  // of the probabilities are given already

  // Where the file takes or gives integers that stand for real numbers.
  std::optional<IntegerScale> input_scale;
  std::optional<IntegerScale> output_scale;
  bool quantises = false;
  std::string unreadable;                     // why the importer cannot follow it; empty if it can
  std::shared_ptr<const PythonModel> python;  // which then runs in place of ONNX Runtime
};

}  // namespace dxrun::onnx
