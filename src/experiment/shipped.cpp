#include <algorithm>

#include "data/catalogue/catalogue.hpp"
#include "experiment/places.hpp"

namespace dxrun {
namespace {

fs::path shipped_folder() { return configs_folder().parent_path() / "experiments"; }

std::vector<fs::path> experiments_below(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator{
           folder, fs::directory_options::skip_permission_denied, absent}) {
    if (entry.path().extension() == ".toml") files.push_back(entry.path());
  }
  return files;
}

}  // namespace

std::vector<std::string> shipped_experiments() {
  std::vector<std::string> names;
  for (const auto& file : experiments_below(shipped_folder())) names.push_back(file.stem());
  std::ranges::sort(names);
  return names;
}

fs::path find_experiment(const fs::path& file) {
  const auto folder = file.has_parent_path() ? file.parent_path() : shipped_folder();
  if (is_present(file) || folder.filename() != "experiments") return file;
  const auto name = file.has_extension() ? file.filename() : file.filename().concat(".toml");
  auto found = experiments_below(folder);
  std::erase_if(found, [&](const fs::path& path) { return path.filename() != name; });
  return found.size() == 1 ? found.front() : file;
}

}  // namespace dxrun
