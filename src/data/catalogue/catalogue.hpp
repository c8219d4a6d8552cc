#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace dxrun {

fs::path cache_folder();
// Where the shipped configs/ are: in the installation, or else in the checkout.
fs::path configs_folder();
// The names of the shipped domains, sorted.
std::vector<std::string> shipped_domains();

struct PublicFile {
  std::string path;  // within a data folder
  std::string url;
  std::string sha256;
  std::uint64_t bytes = 0;

  fs::path cached() const;
  // Whether that holds the file, undamaged.
  bool is_cached() const;
};

// What `dxrun fetch NAME` gets.
struct Collection {
  std::string name;
  std::string summary;
  std::vector<PublicFile> files;
  // What has no public address: its places within a data folder, and how to come by it.
  std::vector<std::string> places;
  std::string obtain;

  // What to obtain and where to put it.
  std::string instructions() const;
};

class Catalogue {
 public:
  // Reads $DXRUN_CATALOGUE, or else configs/catalogue/public.toml.
  Catalogue();

  const std::vector<Collection>& collections() const { return collections_; }
  // Looks in each folder of $DXRUN_DATA, also for the file with or without ".gz", then among the
  // downloads.
  std::optional<fs::path> find(const fs::path& relative) const;
  // Where find() looked and, for a file in the catalogue, how to get it.
  std::string advice(const fs::path& relative) const;

 private:
  std::vector<Collection> collections_;
};

std::vector<fs::path> data_folders();

}  // namespace dxrun
