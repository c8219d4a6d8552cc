#pragma once

#include "config/options.hpp"
#include "config/python/interpreter.hpp"

namespace dxrun {

// The class of a plug-in named "python": the one in `file` that has `method`. All keys but its own
// and the `reserved` ones are the class's options. The file's checksum joins the resolved options,
// and so the run's identity. Null where that fails, which is then among the options' problems.
std::shared_ptr<const PythonObject> read_python_class(Options& options, const char* method,
                                                      const std::vector<std::string>& reserved);

// From here on, any other Python file is refused. It is for an experiment that a result holds,
// since that may have come from anyone.
void run_only_python_files(std::vector<std::filesystem::path> files);

// What tables call a plug-in, by its resolved options: its name, or that of its Python class.
std::string plug_in_name(const Value& options);

}  // namespace dxrun
