#pragma once

#include "config/options.hpp"
#include "data/catalogue/catalogue.hpp"

namespace dxrun {

// A file that a domain names. It is looked for beside the file that names it, then in the data
// folders and among the downloads.
class DataFile {
 public:
  DataFile(Options& options, const std::string& key, std::string_view help,
           const Catalogue& catalogue);

  // As a resolved experiment names it: absolute if it lies beside the file that names it.
  const std::string& name() const { return name_; }
  bool found() const { return found_.has_value(); }
  // Empty unless found.
  fs::path path() const { return found_.value_or(""); }
  const std::string& prefix() const { return prefix_; }

  // Reads it, and records a problem with file and line where it is missing or unusable.
  template <class Read>
  bool attempt(Problems& problems, Read read) const {
    if (found_) return problems.attempt([&] { read(*found_); }, prefix_);
    if (!name_.empty()) problems.add(prefix_ + "no such file: " + advice_);
    return false;
  }

 private:
  std::string name_;
  std::string prefix_;
  std::string advice_;
  std::optional<fs::path> found_;
};

}  // namespace dxrun
