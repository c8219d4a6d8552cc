#include "data/catalogue/catalogue.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "base/build.hpp"
#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "config/options.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

fs::path without_gz(fs::path path) {
  return path.extension() == ".gz" ? path.replace_extension() : path;
}

bool same_place(const fs::path& a, const fs::path& b) {
  return without_gz((a / "").parent_path()) == without_gz((b / "").parent_path());
}

bool is_export_of(const Collection& collection, const fs::path& relative) {
  return contains(collection.exports, relative.lexically_normal().string());
}

std::string commands_that_get(const Collection& part, const Catalogue& catalogue) {
  std::vector<std::string> wholes;
  for (const auto& whole : catalogue.collections()) {
    if (&whole != &part && contains(catalogue.with_included({whole.name}), &part))
      wholes.push_back(fmt::format("`dxrun fetch {}`", whole.name));
  }
  return fmt::format("`dxrun fetch {}` gets it{}{}", part.name, wholes.empty() ? "" : ", as does ",
                     join(wholes, " or "));
}

}  // namespace

fs::path cache_folder() {
  if (const auto chosen = environment_variable("DXRUN_CACHE")) return *chosen;
  return fs::path{environment_variable("HOME").value_or(".")} / ".cache/dxrun";
}

fs::path configs_folder() {
  const auto installed = program_prefix() / "share/dxrun/configs";
  return is_present(installed) ? installed : fs::path{build().source_folder} / "configs";
}

std::vector<fs::path> data_folders() {
  auto folders = split(environment_variable("DXRUN_DATA").value_or(""), ':');
  std::erase(folders, "");
  return {folders.begin(), folders.end()};
}

std::vector<std::string> shipped_domains() {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator{configs_folder(), absent}) {
    if (entry.path().extension() == ".toml") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

fs::path PublicFile::cached() const {
  return cache_folder() / "downloads" / sha256 / fs::path{path}.filename();
}

bool PublicFile::is_cached() const {
  return is_present(cached()) && sha256_of(read_file(cached())) == sha256;
}

std::string Collection::instructions() const {
  return fmt::format("{} A folder that DXRUN_DATA names must then hold {}", obtain,
                     join(places, ", "));
}

Catalogue::Catalogue() {
  const auto source =
      environment_variable("DXRUN_CATALOGUE").value_or(configs_folder() / "catalogue/public.toml");
  Problems problems;
  Options root{read_toml(source), "", problems};
  for (auto* entry : root.tables("collection")) {
    const auto earlier = to_vector(collections_, &Collection::name);
    auto& collection = collections_.emplace_back();
    collection.name = entry->text("name", {}, "its name for dxrun fetch");
    collection.summary = entry->text("summary", "", "what it is, and its licence");
    collection.includes = entry->texts("includes", {}, "the collections that come with it");
    for (const auto& name : collection.includes) {
      if (!contains(earlier, name))
        entry->reject("includes", "names \"{}\", which is no earlier collection", name);
    }
    if (entry->given("recipe")) {
      collection.recipe = entry->text("recipe", {}, "how its files are exported");
      collection.exports = entry->texts("exports", {}, "the exports' places in a data folder");
      if (collection.exports.empty()) entry->reject("exports", "must say what the recipe makes");
    }
    if (entry->given("obtain") || (!entry->has("files") && collection.includes.empty())) {
      collection.obtain = entry->text("obtain", {}, "how to come by what cannot be downloaded");
      collection.places = entry->texts("places", {}, "its places in a data folder");
      if (collection.places.empty()) entry->reject("places", "must say where it belongs");
    }
    const auto base = entry->has("files")
                          ? entry->text("url", {}, "the address of the folder that holds the files")
                          : "";
    for (auto* item : entry->tables("files")) {
      auto& file = collection.files.emplace_back();
      file.path = item->text("path", {}, "its place in a data folder");
      file.url = base + fs::path{file.path}.filename().string();
      file.sha256 = item->text("sha256", {}, "its checksum");
      if (item->given("bytes")) file.bytes = item->integer("bytes", {}, {0, 1e12}, "its size");
      if (file.sha256.size() != 64 ||
          file.sha256.find_first_not_of("0123456789abcdef") != std::string::npos) {
        item->reject("sha256", "must be 64 lower-case hexadecimal digits");
      }
    }
  }
  root.finish();
  problems.throw_if_any();
}

std::vector<const Collection*> Catalogue::with_included(std::vector<std::string> names) const {
  std::vector<const Collection*> chosen;
  for (const auto& collection : collections_ | std::views::reverse) {
    if (!contains(names, collection.name)) continue;
    chosen.insert(chosen.begin(), &collection);
    names.insert(names.end(), collection.includes.begin(), collection.includes.end());
  }
  return chosen;
}

bool Catalogue::is_own_export(const fs::path& relative) const {
  const auto found = find(relative);
  return found && contains(collections_, found->parent_path(), &Collection::export_folder);
}

std::optional<fs::path> Catalogue::find(const fs::path& relative) const {
  const auto other =
      relative.extension() == ".gz" ? without_gz(relative) : fs::path{relative.string() + ".gz"};
  for (const auto& folder : data_folders()) {
    for (const auto& name : {relative, other}) {
      if (is_present(folder / name)) return folder / name;
    }
  }
  for (const auto& collection : collections_) {
    if (auto exported = collection.export_folder() / relative.filename();
        is_export_of(collection, relative) && is_present(exported))
      return exported;
    for (const auto& file : collection.files) {
      if (!same_place(file.path, relative) || !is_present(file.cached())) continue;
      if (file.is_cached()) return file.cached();
      throw InputError{"the download {} is damaged; `dxrun fetch {}` gets it again",
                       file.cached().string(), collection.name};
    }
  }
  return std::nullopt;
}

std::string Catalogue::advice(const fs::path& relative) const {
  auto text = fmt::format("it is neither beside this file nor in DXRUN_DATA ({})",
                          environment_variable("DXRUN_DATA").value_or("not set"));
  for (const auto& collection : collections_) {
    const auto is_it = [&](const PublicFile& file) { return same_place(file.path, relative); };
    if (std::ranges::any_of(collection.files, is_it) || is_export_of(collection, relative))
      text += "; " + commands_that_get(collection, *this);
    for (const auto& place : collection.places) {
      if (same_place(place, relative)) text += ". " + collection.instructions();
    }
  }
  return text;
}

}  // namespace dxrun
