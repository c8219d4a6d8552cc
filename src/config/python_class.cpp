#include "config/python_class.hpp"

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

std::optional<std::vector<fs::path>> only_python_files;

// Read by their types where they have one of ours, so that they show in a measure's label.
void declare(Options& options, const Value& own) {
  constexpr Range kAny{-INFINITY, INFINITY};
  for (const auto& [key, value] : own.entries()) {
    if (const auto* flag = value.as<bool>()) {
      options.flag(key, !*flag, "");
    } else if (value.as<std::int64_t>() != nullptr) {
      options.integer(key, {}, kAny, "");
    } else if (const auto* real = value.as<double>()) {
      options.number(key, *real == 0 ? 1 : 0, kAny, "");
    } else if (value.as<std::string>() != nullptr) {
      options.text(key, {}, "");
    } else {
      options.raw(key);
    }
  }
}

}  // namespace

void require_consent_to_run(const fs::path& path) {
  const auto is_it = [&](const fs::path& file) {
    std::error_code ignored;
    return fs::equivalent(file, path, ignored);
  };
  if (!only_python_files || std::ranges::any_of(*only_python_files, is_it)) return;
  throw InputError{"the result names the Python file " + path.string() +
                   ", which would be run with your rights; if you trust it, add --run-python"};
}

std::shared_ptr<const PythonObject> read_python_class(Options& options, const char* methods,
                                                      const std::vector<std::string>& reserved) {
  const auto* file = options.raw("file", "a Python file; further keys are its class's options");
  const auto* checksum = options.raw("sha256", "of that file, as a result stores it");
  const auto* of_imports = options.raw("imports_sha256", "of your own files that it imports");
  const auto name = options.preferred("class").value_or(Value{std::string{}});
  std::shared_ptr<const PythonObject> made;
  if (file == nullptr || file->as<std::string>() == nullptr || name.as<std::string>() == nullptr) {
    options.reject("file", "must name a Python file, and `class` a class in it");
    options.text("class", "", "which of the file's classes, if several would do");
    options.accept_rest();
    return made;
  }
  const auto path =
      fs::absolute(file->where.folder() / *file->as<std::string>()).lexically_normal();
  Value own;
  for (const auto& key : options.keys()) own.put(key, options.preferred(key).value_or(Value{}));
  for (const auto* key : {"name", "file", "class", "sha256", "imports_sha256"}) own.erase(key);
  for (const auto& key : reserved) own.erase(key);
  options.problems().attempt(
      [&] {
        constexpr std::size_t kMostSourceBytes = 64'000'000;
        const auto source =
            read_file(path, path.extension() == ".pkl" ? kMostFileBytes : kMostSourceBytes);
        const Value actual{sha256_of(source)};
        if (checksum != nullptr && !same_value(*checksum, actual))
          throw InputError{"has changed since its sha256 was written; remove that key to run it"};
        require_consent_to_run(path);
        const auto& worker = PythonObject::worker();
        const Value imports{worker.call("imports", {path.string()})};
        if (of_imports != nullptr && !same_value(*of_imports, imports))
          throw InputError{"imports files that have changed; remove imports_sha256 to run it"};
        options.resolve("file", path.string());
        options.resolve("sha256", actual.data);
        if (!imports.as<std::string>()->empty()) options.resolve("imports_sha256", imports.data);
        made = worker.make("plug_in",
                           {path.string(), source, methods, *name.as<std::string>(), to_toml(own)});
        options.supply("class", Value{made->call("name")});
      },
      options.prefix("file"));
  options.text("class", "", "");
  declare(options, own);
  return made;
}

void run_only_python_files(std::vector<fs::path> files) { only_python_files = std::move(files); }

std::string plug_in_name(const Value& options) {
  const auto* name = options.find(options.find("sha256") != nullptr ? "class" : "name");
  return name != nullptr && name->as<std::string>() != nullptr ? *name->as<std::string>() : "";
}

}  // namespace dxrun
