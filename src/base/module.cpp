#include "base/module.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "base/files.hpp"

namespace dxrun {

void* library_symbol(const std::string& file, const std::string& symbol) {
  auto path = program_prefix() / "lib" / file;
  if (!is_present(path)) path = fs::path{build().binary_folder} / "lib" / file;
  // Neither LibTorch nor protobuf survives being unloaded.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  auto* entry = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
  if (entry == nullptr)
    throw std::runtime_error{fmt::format("cannot load {}: {}", file, dlerror())};
  return entry;
}

const void* open_module(const std::string& name) {
  return library_symbol(fmt::format("libdxrun_{}.so", name), fmt::format("dxrun_{}_module", name));
}

}  // namespace dxrun
