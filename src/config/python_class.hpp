#pragma once

#include "config/options.hpp"
#include "config/python_object.hpp"

namespace dxrun {

// The class of a plug-in named "python": the one in `file` that has one of `methods`, which spaces
// part. All keys but its own and the `reserved` ones are the class's options. The checksums of the
// file and of the user's modules that it imports join the resolved options, and so the run's
// identity. Null where that fails, which is then among the options' problems.
std::shared_ptr<const PythonObject> read_python_class(Options& options, const char* methods,
                                                      const std::vector<std::string>& reserved);

// From here on, any other Python file is refused. It is for an experiment that a result holds,
// since that may have come from anyone.
void run_only_python_files(std::vector<std::filesystem::path> files);

// Throws an InputError for a file that is so refused.
void require_consent_to_run(const std::filesystem::path& path);

// A shape, as TOML.
Value::Array extents_of(const auto& extents) {
  Value::Array shape;
  for (const auto extent : extents) shape.push_back(Value{static_cast<std::int64_t>(extent)});
  return shape;
}

// What tables call a plug-in, by its resolved options: its name, or that of its Python class.
std::string plug_in_name(const Value& options);

}  // namespace dxrun
