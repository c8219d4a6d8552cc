#include "config/python/interpreter.hpp"

#include <cstdlib>

#include <dlfcn.h>
#include <pybind11/embed.h>

#include "base/build.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace dxrun {
namespace {

namespace py = pybind11;

constexpr const char* kPlugInSource =
#include <plug_in_source.inc>
    ;

class Object final : public PythonObject {
 public:
  explicit Object(py::object object) : object_{std::move(object)} {}

  Bytes call(const char* method, Arguments arguments) const override {
    return invoke(method, arguments).cast<Bytes>();
  }
  std::shared_ptr<const PythonObject> make(const char* method, Arguments arguments) const override {
    return std::make_shared<const Object>(invoke(method, arguments));
  }

 private:
  py::object invoke(const char* method, Arguments arguments) const {
    const py::tuple parts{arguments.size()};
    for (std::size_t i = 0; const auto part : arguments) parts[i++] = py::bytes{part};
    try {
      return object_.attr(method)(*parts);
    } catch (const py::error_already_set& error) {
      const auto explain = py::module_::import("dxrun").attr("_explain");
      throw InputError{explain(error.value()).cast<std::string>()};
    }
  }

  py::object object_;
};

// That of the library which is loaded, whatever Python the user's shell has.
fs::path python_home() {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&Py_IsInitialized), &library);
  // Extension modules, such as NumPy's, look for its symbols among the global ones.
  dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  return fs::canonical(library.dli_fname).parent_path().parent_path();
}

py::object start_interpreter() {
  // A rank has one core.
  for (const auto* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"})
    setenv(name, "1", /*replace=*/1);  // NOLINT(concurrency-mt-unsafe)
  const auto home = python_home();
  PyConfig config;
  PyConfig_InitPythonConfig(&config);
  config.parse_argv = 0;
  config.install_signal_handlers = 0;
  config.user_site_directory = 0;
  config.write_bytecode = 0;
  config.buffered_stdio = 0;
  config.use_hash_seed = 1;  // sets then have the same order on all ranks
  config.hash_seed = 0;
  PyConfig_SetBytesString(&config, &config.home, home.c_str());
  PyConfig_SetBytesString(&config, &config.executable, (home / "bin/python3").c_str());
  py::initialize_interpreter(&config, 0, nullptr, /*add_program_dir_to_path=*/false);
  const auto sys = py::module_::import("sys");
  sys.attr("stdout") = sys.attr("stderr");  // standard output is for tables
  auto module = py::module_::import("types").attr("ModuleType")("dxrun");
  sys.attr("modules")["dxrun"] = module;
  py::exec(kPlugInSource, module.attr("__dict__"));
  return module;
}

// Never finalised, since objects may outlive other statics.
const PythonObject& start() {
  static const auto* const kModule = new Object{start_interpreter()};  // NOLINT(*-owning-memory)
  return *kModule;
}

}  // namespace
}  // namespace dxrun

extern "C" [[gnu::visibility("default")]] const dxrun::PythonModule dxrun_python_module{
    [] { return dxrun::build().source_hash; }, dxrun::start};
