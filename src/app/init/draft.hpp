#pragma once

#include <map>

#include "app/commands.hpp"
#include "data/survey.hpp"
#include "model/onnx/import.hpp"

namespace dxrun {

// The experiment that `init` is about to write, or `gate` to run.
struct Draft {
  struct Entry {
    fs::path file;
    std::shared_ptr<const OnnxDescription> description;
    Value keys;                                  // that say how it is read
    std::map<std::string, std::string> reasons;  // by key
  };

  fs::path out;
  bool is_gate = false;
  std::optional<Value> unit;     // of all models, where it is given
  std::optional<Value> classes;  // where they are given: a list, or the path of a file
  // These three are known once the draft has been loaded.
  OutputSpec output;
  Value oracle;
  bool has_neurons = false;
  bool assumes_pixel_scale = false;  // Neither the user nor the evidence has settled it.
  Survey inputs;
  std::vector<Entry> models;
  std::vector<std::string> doubts;     // choices that the evidence left open
  std::vector<std::string> questions;  // what only the user can say, and a search must be told

  // What the images are brought to: the largest size that a model fixes, or else their own.
  Shape image_shape() const;
  // TOML, with each assumption in a comment.
  std::string text() const;
  // Those comments, by the path of their key.
  std::map<std::string, std::string> comments() const;
  bool has_images() const { return inputs.kind == InputKind::kImage; }
  bool has_texts() const { return inputs.kind == InputKind::kText; }
};

// `out` is the file that its paths start from. Throws an InputError with all that is wrong, and
// with the `problems` known so far.
Draft draft_experiment(const Arguments& arguments, const fs::path& out, Problems& problems);

// For a gate that would run on a guess. Throws an InputError that ends in `example`.
void require_pixel_scale(const Draft& draft, std::string_view example);

// For programs: the experiment, its comments, its doubts and its questions.
std::string draft_as_json(const Draft& draft);

// Fills in the label column and each model's keys, with their reasons. Returns a sentence for each
// choice that the evidence left open. Throws an InputError.
std::vector<std::string> choose_readings(Draft& draft, const Arguments& arguments,
                                         const SurveyHints& hints);

}  // namespace dxrun
