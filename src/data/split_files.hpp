#pragma once

#include <array>
#include <map>

#include "data/data_file.hpp"
#include "data/formats/csv.hpp"
#include "input/input_kind.hpp"

namespace dxrun {

// What a [splits.NAME] table says. docs/data.md explains each key.
struct SplitFiles {
  SplitFiles(Options& split, InputKind of_inputs, const Catalogue& catalogue);

  // Which keys apply shows only once the files are open. Throws an InputError for any that is
  // neither among these nor common to all files.
  void allow_only(const std::vector<std::string>& keys, const std::string& what) const;
  // The start of a message about a key that was given.
  const std::string& prefix(const std::string& key) const { return prefixes.at(key); }

  InputKind kind;
  DataFile data;
  std::optional<DataFile> labels;
  CsvOptions csv;
  std::optional<std::string> label_column;
  std::optional<std::string> text_column;
  std::optional<std::string> name_column;
  std::vector<std::string> ignore;
  std::vector<std::string> batches;
  std::map<std::string, std::string> label_names;  // by folded label
  std::optional<double> label_scale;
  std::optional<std::string> listed;
  std::optional<std::string> unlisted;
  bool only_listed = false;
  bool class_folders = true;
  bool drop_unknown = false;
  std::optional<double> missing;
  std::optional<double> white;
  std::optional<bool> channels_first;
  std::optional<std::array<std::size_t, 2>> rows;  // the first, and the one after the last
  std::array<double, 2> share{0, 1};
  std::map<std::string, std::string> prefixes;
};

}  // namespace dxrun
