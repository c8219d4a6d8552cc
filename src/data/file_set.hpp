#pragma once

#include <memory>
#include <vector>

#include "base/files.hpp"

namespace dxrun {

// The files under a folder or in a tar archive, without hidden ones and those that file managers
// leave. They are sorted by folder and then by name, byte by byte.
class FileSet {
 public:
  struct File {
    std::string name;        // relative, with / between folders
    std::string_view bytes;  // of a member of an archive
  };

  // Both throw an InputError.
  explicit FileSet(const fs::path& folder);
  // A folder that holds all of the archive's files is left out of their names.
  FileSet(fs::path archive, std::string bytes);

  const fs::path& path() const { return path_; }
  const std::vector<File>& files() const { return files_; }
  // Those directly inside, also empty ones.
  const std::vector<std::string>& folders() const { return folders_; }
  // For messages.
  std::string describe(const File& file) const { return (path_ / file.name).string(); }
  std::string read(const File& file) const;

 private:
  void walk(const std::string& relative, std::vector<fs::path>& ancestors);
  void sort();

  fs::path path_;
  std::shared_ptr<const void> archive_;  // holds the members' bytes
  std::vector<File> files_;
  std::vector<std::string> folders_;
};

}  // namespace dxrun
