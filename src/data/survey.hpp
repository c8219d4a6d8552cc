#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "config/value.hpp"
#include "input/input_space.hpp"

namespace dxrun {

// What a folder or file holds, as far as that shows with no configuration.
struct Survey {
  struct Size {
    Shape shape;  // upright, with the file's own channels
    std::size_t count = 0;
  };
  struct Column {
    std::string name;
    double low = 0;
    double high = 0;
    double mean = 0;
    double deviation = 0;  // of the population
    bool whole = true;
    bool is_text = false;
    bool looks_coded = false;      // it repeats a few whole numbers, and skips those between them
    bool has_long_digits = false;  // a float does not give some value back
    bool needs_doubles = false;    // as in Feature

    bool binary() const { return whole && low >= 0 && high <= 1; }
  };

  InputKind kind = InputKind::kImage;
  Axes axes;                 // of a tensor
  bool fits_images = false;  // an array's shape does, whatever its values
  std::size_t rows = 0;
  // A [splits.NAME] table that reads it, with absolute paths.
  Value split;
  // For each key of `split` that is a guess, why it was made.
  std::vector<std::pair<std::string, std::string>> guesses;
  // What the user must hear of, even without reading the comments.
  std::vector<std::string> doubts;

  bool labelled = false;
  std::vector<std::string> classes;   // in sorted order; empty where labels are numbers
  std::vector<double> label_numbers;  // then those, sorted, each once

  std::vector<Size> sizes;  // the commonest first, among at most 1,000 files spread over the folder

  std::string label_column;  // or empty
  // Those that could hold the labels, where no name is sure to. Only a model can choose among them.
  std::vector<std::string> label_candidates;
  std::vector<Column> features;  // or a tensor's channels
  OneHotGroups one_hot_groups;
};

// What is known beforehand.
struct SurveyHints {
  std::size_t values = 0;         // of one input, as the models take it; 0 where that is open
  std::optional<InputKind> kind;  // where the user has given it
  Value split;                    // likewise its keys
  // These say whether some model takes the column of this name by its name, and as text.
  std::function<bool(const std::string&)> is_named = [](const std::string&) { return false; };
  std::function<bool(const std::string&)> is_text = is_named;
  std::vector<std::string> classes;  // as a model's file names them
};

// Throws an InputError.
Survey survey_inputs(const std::filesystem::path& path, const SurveyHints& hints = {});

}  // namespace dxrun
