#include "data/file_set.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "base/node_memory.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/formats/tar.hpp"
#include "data/limits.hpp"

namespace dxrun {
namespace {

bool is_clutter(const std::string& name) {
  constexpr std::string_view kClutter[] = {"thumbs.db", "desktop.ini",  "__macosx",
                                           "@eadir",    "$recycle.bin", "lost+found"};
  return name.starts_with('.') || name.starts_with("~$") || contains(kClutter, lower_case(name));
}

std::string_view top_folder(std::string_view name) {
  const auto slash = name.find('/');
  return slash == std::string_view::npos ? "" : name.substr(0, slash);
}

}  // namespace

FileSet::FileSet(const fs::path& folder) : path_{folder} {
  std::vector<fs::path> ancestors;
  try {
    walk("", ancestors);
  } catch (const fs::filesystem_error& error) {
    throw InputError{"cannot read {}: {}",
                     (error.path1().empty() ? folder : error.path1()).string(),
                     error.code().message()};
  }
  sort();
}

FileSet::FileSet(fs::path archive, std::string bytes) : path_{std::move(archive)} {
  const auto hold = [&]<class Array>(Array array) {
    const auto held = std::make_shared<const Array>(std::move(array));
    archive_ = held;
    return std::string_view{held->data(), held->size()};
  };
  auto tar = hold(std::move(bytes));
  if (has_node_memory()) {
    tar = hold(PagedVector<char>(tar.begin(), tar.end()));
    share_on_node(std::as_bytes(std::span{tar}));
  }
  std::map<std::string, std::string_view> latest;  // tar appends a file to replace it
  for (const auto& [name, content, is_folder] : parse_tar(tar, path_.string())) {
    auto parts = split(name, '/');
    std::erase_if(parts,
                  [](const auto& part) { return part.empty() || part == "." || part == ".."; });
    if (!parts.empty() && std::ranges::none_of(parts, is_clutter))
      latest[join(parts, "/") + (is_folder ? "/" : "")] = content;
  }
  const auto first = latest.empty() ? "" : top_folder(latest.begin()->first);
  const bool wrapped = !first.empty() && first == top_folder(latest.rbegin()->first);
  std::set<std::string> folders;
  for (const auto& [name, content] : latest) {
    const auto inner = name.substr(wrapped ? first.size() + 1 : 0);
    folders.emplace(top_folder(inner));
    if (!name.ends_with('/')) files_.push_back({inner, content});
  }
  folders.erase("");
  folders_.assign(folders.begin(), folders.end());
  sort();
}

void FileSet::walk(const std::string& relative, std::vector<fs::path>& ancestors) {
  const auto folder = path_ / relative;
  const auto real = fs::canonical(folder);
  if (contains(ancestors, real))
    throw InputError{folder.string() + " links back to a folder that holds it; remove the link"};
  if (ancestors.size() > kDeepestFolder) {
    throw InputError{"{} lies deeper than the limit of {} folders", folder.string(),
                     kDeepestFolder};
  }
  ancestors.push_back(real);
  for (const auto& entry : fs::directory_iterator{folder}) {
    const auto name = entry.path().filename().string();
    if (is_clutter(name)) continue;
    std::error_code ignored;  // a broken link is named when it is read
    if (entry.is_directory(ignored)) {
      if (relative.empty()) folders_.push_back(name);
      walk(relative + name + "/", ancestors);
    } else {
      files_.push_back({relative + name});
    }
    if (files_.size() > kMostFiles) {
      throw InputError{"{} holds more than the limit of {} files", path_.string(), kMostFiles};
    }
  }
  ancestors.pop_back();
}

void FileSet::sort() {
  std::ranges::sort(folders_);
  std::ranges::sort(files_, {}, [](const File& file) {
    const std::string_view name = file.name;
    const auto slash = name.rfind('/');
    return std::tuple{top_folder(name), name.substr(0, slash == std::string_view::npos ? 0 : slash),
                      name};
  });
}

std::string FileSet::read(const File& file) const {
  if (archive_) return std::string{file.bytes};
  const auto path = path_ / file.name;
  std::error_code ignored;
  if (fs::is_other(path, ignored))
    throw InputError{path.string() + " is a pipe or a device, not a file"};
  return read_file(path, kMostImageBytes);
}

}  // namespace dxrun
