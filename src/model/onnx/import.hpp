#pragma once

#include "base/files.hpp"
#include "model/graph.hpp"
#include "model/onnx/binding.hpp"
#include "model/onnx/file.hpp"
#include "model/onnx/table/columns.hpp"

namespace dxrun {

// What a model's keys say about its ONNX file. An empty layout or name is inferred.
struct OnnxReading {
  std::string layout;  // "nchw" or "nhwc"; stays empty for a table
  OutputForm output = kOutputForms.front();
  std::string output_name;                   // needed where the file does not show which
  std::optional<std::int64_t> output_index;  // of the one value to keep; all, without it
  OutputSigns signs;                         // are found
  std::vector<std::size_t> axes;             // of a tensor, which the file's input must have
  std::vector<std::string> features;         // of a table, for a model with an input for each
  std::shared_ptr<const std::vector<Feature>> table;  // their rules and levels
  std::optional<TextReading> text;                    // where the inputs are texts
  bool is_standardised = false;                       // by the keys unit, mean or std
};

// Why that one of a file's outputs is described.
enum class OutputChoice : std::uint8_t { kAsked, kEvident, kFirst };

struct OnnxDescription {
  int features = 0;  // of a model that takes a flat row or a tensor; 0 for one that may take images
  Shape image;       // 0 where the file leaves an extent open
  OnnxReading reading;
  std::vector<std::string> class_names;    // as the file stores them, if it does
  std::vector<onnx::TakenColumn> columns;  // where it takes a row
  // Without preprocessing. Open sides are taken as 224, and open channels as 3 or else 1.
  Graph graph{Shape{}};
  std::shared_ptr<const onnx::Binding> binding;
  OutputChoice output_choice = OutputChoice::kAsked;

  // How many values an input has; 0 where that is open.
  std::size_t values() const { return features > 0 ? features : image.size(); }
  // What its first operators multiply the input by, at most; 0 where it takes grey levels as
  // integers.
  double own_scale() const;
};

// Everything here throws an InputError that names the file.
class OnnxFile {
 public:
  explicit OnnxFile(fs::path path);

  const std::string& sha256() const { return file_.sha256; }
  // The type of its one input, if that holds integers, and what those stand for.
  std::optional<onnx::Type> integer_input() const;
  std::optional<onnx::IntegerScale> input_scale() const {
    return onnx::input_scale(file_.document);
  }
  bool takes_tokens() const { return dxrun::takes_tokens(file_.document); }
  bool takes_a_string() const { return dxrun::takes_a_string(file_.document); }
  // The extents of one input, with 0 where the file leaves one open.
  Dims input_extents() const;
  std::vector<onnx::TakenColumn> columns() const;
  const std::vector<std::string>& classes() const { return file_.document.classes; }
  // Appends the network to a model whose graph holds its preprocessing, and fills in what was
  // inferred. One that the importer cannot follow becomes an opaque node.
  void append_to(Model& model, OnnxReading& reading) const;
  // Needs no domain. It takes the output that is asked for, or else the evident one, or the first.
  OnnxDescription describe(const OnnxReading& asked = {}) const;

 private:
  fs::path path_;
  onnx::File file_;
};

}  // namespace dxrun
