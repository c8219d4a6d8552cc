#pragma once

#include "data/labels/labels.hpp"
#include "input/dataset.hpp"

namespace dxrun {

// All throw an InputError.

// One name a line.
std::vector<std::string> read_class_names(const fs::path& path);
// The labels of all splits, in torchvision's order. Empty where they are all numbers.
std::vector<std::string> sorted_classes(const std::vector<Labels>& splits);
// The indices of the space's classes or, where it names none, the numbers as they are.
std::vector<Dataset::Truth> to_truths(const Labels& labels, const InputSpace& space);

}  // namespace dxrun
