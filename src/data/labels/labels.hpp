#pragma once

#include "data/formats/array.hpp"
#include "data/split_files.hpp"
#include "input/dataset.hpp"

namespace dxrun {

struct Label {
  std::string text;  // empty for a number from an array
  std::optional<double> number;
  std::size_t line = 0;
};

// A split's labels as its files spell them.
struct Labels {
  std::string file;
  std::vector<Label> rows;     // empty where the split has none
  std::vector<Label> folders;  // the class folders, also empty ones

  // The start of a message about one of them.
  std::string describe(std::size_t row) const;
};

Label label_from(std::string_view text, char decimal = '.', std::size_t line = 0);
// `numeric` are further columns that show the decimal mark.
Labels labels_in(const Csv& csv, std::size_t column, std::vector<std::size_t> numeric = {});
// From a list, a column or one-hot rows.
Labels labels_in(const Array& array);

// These read the split's file of labels, and throw an InputError.
// One label for each row, in order. Adds the keys that applied to `used`.
Labels read_labels_in_order(const SplitFiles& split, std::vector<std::string>& used);
// From a CSV file that names files. `kept` receives the places in `names` of those that belong to
// the split.
Labels read_labels_by_name(const SplitFiles& split, const std::vector<std::string>& names,
                           std::vector<std::size_t>& kept);

void apply_label_names(const SplitFiles& split, Labels& labels);
void apply_label_scale(const SplitFiles& split, Labels& labels);

// All throw an InputError.

// One name a line.
std::vector<std::string> read_class_names(const fs::path& path);
// The labels of all splits, in torchvision's order. Empty where they are all numbers.
std::vector<std::string> sorted_classes(const std::vector<Labels>& splits);
// The indices of the space's classes or, where it names none, the numbers as they are.
std::vector<Dataset::Truth> to_truths(const Labels& labels, const InputSpace& space);

}  // namespace dxrun
