#include <fmt/format.h>

#include "app/commands.hpp"
#include "app/terminal/wrap.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/python_object.hpp"
#include "data/catalogue/catalogue.hpp"

namespace dxrun {

namespace {

// The export appears under its name whole or not at all.
void export_model(const Collection& collection) {
  const auto folder = collection.export_folder();
  const bool is_there = is_present(folder);
  if (!is_there) {
    std::vector<std::string> paths{folder};
    for (const auto& file : collection.files) paths.push_back(file.cached());
    PythonObject::worker().call_for_parts("export_pretrained", {paths.begin(), paths.end()});
  }
  fmt::print("{} {}\n", is_there ? "already have" : "exported", (folder / "model.onnx").string());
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
  problems.throw_if_any();

  int status = kExitDone;
  for (const auto& collection : catalogue.collections()) {
    if (!contains(arguments.names, collection.name)) continue;
    print_note(stderr, fmt::format("{}: {}", collection.name, collection.summary));
    bool is_whole = true;
    for (const auto& file : collection.files) {
      try {
        fmt::print("{} {}\n", download(file) ? "fetched" : "already have", file.cached().string());
        std::fflush(stdout);
      } catch (const std::exception& error) {
        fmt::print(stderr, "error: {}\n", error.what());
        status = kExitFailed;
        is_whole = false;
      }
    }
    if (collection.is_exported && is_whole) export_model(collection);
    if (collection.places.empty()) continue;
    for (const auto& place : collection.places) {
      const auto found = catalogue.find(place);
      fmt::print("{}\n", found ? "already have " + found->string() : "missing " + place);
      if (!found) status = kExitFailed;
    }
    print_note(stdout, collection.instructions());
    std::fflush(stdout);
  }
  return status;
}

}  // namespace dxrun
