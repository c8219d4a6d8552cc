#pragma once

#include <map>

#include "config/options.hpp"
#include "input/input_space.hpp"

namespace dxrun {

// A table's features, before any rule.
struct FeatureTable {
  std::vector<std::string> names;
  // The other columns of a features file, each with one cell for each name.
  std::map<std::string, std::vector<std::string>> facts;
  bool binary = false;
};

// A .txt file of names, or a CSV file. Rows whose name is `left_out` are no features. Throws an
// InputError.
FeatureTable read_features_file(const std::filesystem::path& path,
                                const std::vector<std::string>& left_out);

// Applies [[input.rules]] in their order.
std::vector<Feature> apply_rules(Options& input, FeatureTable table);

}  // namespace dxrun
