#pragma once

#include <map>

#include "config/options.hpp"
#include "input/dataset.hpp"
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

// The sets of columns of which exactly one is 1 in every row. They are looked for among neighbours,
// and then among columns whose names start alike. A column that is 0 throughout joins a set that
// lies around it, or that lies beside it and starts as it does.
OneHotGroups find_one_hot_groups(const Dataset& table);

}  // namespace dxrun
