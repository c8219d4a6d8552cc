#pragma once

#include <initializer_list>
#include <memory>
#include <string_view>

#include "base/bytes.hpp"

namespace dxrun {

// An object of python/dxrun/plug_in.py, whose methods take bytes. What they raise is thrown as an
// InputError, with the traceback.
class PythonObject {
 public:
  using Arguments = std::initializer_list<std::string_view>;

  virtual ~PythonObject() = default;
  virtual Bytes call(const char* method, Arguments arguments = {}) const = 0;
  // For a method that gives another such object.
  virtual std::shared_ptr<const PythonObject> make(const char* method,
                                                   Arguments arguments = {}) const = 0;
};

// What the shared library exports under the name dxrun_python_module.
struct PythonModule {
  std::string_view (*source_hash)();
  // Starts the interpreter, once, and gives that file as an object.
  const PythonObject& (*start)();
};

}  // namespace dxrun
