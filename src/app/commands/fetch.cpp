#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "app/commands.hpp"
#include "app/terminal/wrap.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/python_object.hpp"
#include "data/catalogue/catalogue.hpp"

namespace dxrun {

namespace {

// Prints where each is, and returns whether all are there.
bool report_places(const std::vector<std::string>& places, const Catalogue& catalogue) {
  bool is_whole = true;
  for (const auto& place : places) {
    const auto found = catalogue.find(place);
    fmt::print("{}\n", found ? "already have " + found->string() : "missing " + place);
    is_whole = is_whole && found.has_value();
  }
  return is_whole;
}

bool lacks_exports(const Collection& collection, const Catalogue& catalogue) {
  return std::ranges::any_of(collection.exports,
                             [&](const std::string& place) { return !catalogue.find(place); });
}

// One that fails costs no other. Returns whether it succeeded.
bool attempt(const std::function<void()>& step) {
  try {
    step();
    std::fflush(stdout);
    return true;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return false;
  }
}

// The exports appear under their names all together or not at all.
void export_files(const Collection& collection) {
  const auto folder = collection.export_folder();
  const auto first = folder / fs::path{collection.exports.front()}.filename();
  std::vector<std::string> arguments{collection.recipe, first};
  for (const auto& file : collection.files) arguments.push_back(file.cached());
  PythonObject::worker().call_for_parts("export_pretrained", {arguments.begin(), arguments.end()});
  fmt::print("exported {}\n", first.string());
}

bool download_and_export(const Collection& collection, const Catalogue& catalogue) {
  const bool is_exported = !collection.exports.empty();
  // The downloads serve only the export, so they are not needed where that is at hand.
  if (is_exported && !lacks_exports(collection, catalogue))
    return report_places(collection.exports, catalogue);
  bool is_whole = true;
  for (const auto& file : collection.files) {
    is_whole &= attempt([&] {
      fmt::print("{} {}\n", download(file) ? "fetched" : "already have", file.cached().string());
    });
  }
  return is_whole && (!is_exported || attempt([&] { export_files(collection); }));
}

}  // namespace

int fetch_command(const Arguments& arguments) {
  const Catalogue catalogue;
  const auto known = to_vector(catalogue.collections(), &Collection::name);
  Problems problems;
  if (arguments.names.empty()) problems.add("name what to fetch: " + join(known, ", "));
  for (const auto& name : arguments.names) {
    if (!contains(known, name)) problems.add("cannot fetch \"{}\"; {}", name, suggest(name, known));
  }
  const auto chosen = catalogue.with_included(arguments.names);
  // Nobody should wait for a download only to hear that it cannot be exported.
  for (const auto* collection : chosen) {
    if (!lacks_exports(*collection, catalogue)) continue;
    problems.attempt([&] {
      PythonObject::worker().call("check_recipe", {collection->recipe, collection->name});
    });
  }
  problems.throw_if_any();

  bool is_whole = true;
  for (const auto* collection : chosen) {
    print_note(stderr, fmt::format("{}: {}", collection->name, collection->summary));
    is_whole &= download_and_export(*collection, catalogue);
    if (!report_places(collection->places, catalogue)) {
      is_whole = false;
      print_note(stdout, collection->instructions());
    }
    std::fflush(stdout);
  }
  return is_whole ? kExitDone : kExitFailed;
}

}  // namespace dxrun
