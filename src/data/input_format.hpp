#pragma once

#include <map>

#include "data/file_set.hpp"
#include "data/formats/csv.hpp"
#include "data/images/resize.hpp"
#include "data/tables/feature_lists.hpp"

namespace dxrun {

// What all splits of a domain share when they are read.
struct InputFormat {
  // Where the features' names come from, which decides how a table's columns are matched to them.
  enum class Names : std::uint8_t { kNowhere, kData, kInputTable };

  Fit fit;
  Names names = Names::kNowhere;
  bool regression = false;  // whether the labels are declared to be values
  // Why the classes could not be put in order. It matters only once a label is text.
  std::vector<std::string> class_problems;

  // Splits are often parts of one folder or archive, which is then read once.
  mutable std::map<fs::path, std::shared_ptr<const FileSet>> file_sets;
  mutable std::map<std::string, std::shared_ptr<const FeatureLists>> feature_lists;
  // The CSV files that were opened to learn their columns, until a split is loaded.
  mutable std::map<std::pair<fs::path, CsvOptions>, std::shared_ptr<const Csv>> tables;
};

}  // namespace dxrun
