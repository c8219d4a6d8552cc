#pragma once

#include "data/data_file.hpp"
#include "model/onnx/import.hpp"

namespace dxrun {

// One table of [[models]]. What is wrong with it goes to the options' problems.
class ModelEntry {
 public:
  // Reads an ONNX file at once. Layers hold zeros until read_weights().
  ModelEntry(Options& options, std::string name, const InputSpace& space,
             const Catalogue& catalogue);

  // Whether the graph is what the table asks for.
  bool sound() const { return sound_; }
  bool has_full_precision() const { return precision_ == Precision::kFp32; }
  bool lacks_pooling() const { return reading_.text && reading_.text->is_pooling_assumed; }
  const std::optional<DataFile>& weights() const { return weights_; }
  void read_weights();
  // Reads the model in that form from now on, as if its key `output` had said so.
  void set_output(const std::string& key);

  Model model;

 private:
  std::unique_ptr<LoadingTurn> turn_;  // first, so that it ends after the file has been let go
  void read_onnx(const InputSpace& space, const Catalogue& catalogue);
  void read_text_keys(const Catalogue& catalogue);
  void read_number_keys(const InputSpace& space);
  void append_onnx();
  void finish_layers();

  Options* options_;
  std::optional<DataFile> weights_;
  std::optional<DataFile> file_;
  std::optional<DataFile> tokenizer_;
  std::optional<OnnxFile> onnx_;  // kept while the form of the output may change
  OnnxReading reading_;
  Precision precision_ = Precision::kFp32;
  bool sound_ = false;
};

// The key `noise` of a model in a reduced precision.
float read_noise(Options& model, Precision precision);

// For a foreign model: what that means, and its cause.
std::string what_is_lost(const Model& model);
// Whether dxrun can simulate a reduced precision for it.
inline bool can_round(const Graph& graph) {
  return !graph.is_foreign() && graph.token_graphs() == nullptr;
}
inline constexpr const char* kCannotRound =
    "needs a model of numbers that dxrun's own importer reads; export this one in that precision";

// The table that makes this model again, without its name.
Value table_of(const Model& model);

// The same model with its weights and results rounded. `precision` is "fp16" or "bf16".
Model reduced_copy(const Model& source, std::string name, const std::string& precision,
                   float noise);

// Gives a model that a result file lists its graph again. `weights` are those of one that was
// trained here. Throws an InputError where its file is missing or has changed.
Model restore_model(const Model& listed, const InputSpace& space, std::span<const float> weights);

}  // namespace dxrun
