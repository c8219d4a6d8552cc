#pragma once

#include <map>

#include "config/options.hpp"
#include "data/tables/columns.hpp"
#include "input/dataset.hpp"
#include "input/input_space.hpp"

namespace dxrun {

// A table's features, before any rule.
struct FeatureTable {
  std::vector<std::string> names;
  // The other columns of a features file, each with one cell for each name.
  std::map<std::string, std::vector<std::string>> facts;
  bool binary = false;
  // Gives a reader for each split that has columns. A tensor has no such function.
  std::function<std::vector<ColumnReader>(const std::vector<Feature>&)> splits;
  std::vector<std::string> protected_names;  // those that are no feature are passed over
};

// A .txt file of names, or a CSV file. Rows whose name is `left_out` are no features. Throws an
// InputError.
FeatureTable read_features_file(const std::filesystem::path& path,
                                const std::vector<std::string>& left_out);

// The index of the feature that a user's text names exactly.
std::optional<std::size_t> find_feature(const std::vector<Feature>& features,
                                        const std::string& name);

// Applies [[input.rules]] in their order, and fits the features to their columns.
std::vector<Feature> apply_rules(Options& input, FeatureTable table);

// The sets of columns of which at most one is 1 in every row. Those with exactly one are looked for
// among neighbours first. Then come columns whose names start alike, and last neighbours that
// exclude each other more than chance would. A column that is 0 throughout joins a set that lies
// around it, or that starts as it does.
OneHotGroups find_one_hot_groups(const Dataset& table);

}  // namespace dxrun
