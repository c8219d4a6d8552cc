#include "base/module.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "base/files.hpp"

namespace dxrun {

const void* open_module(const std::string& name) {
  const auto file = fmt::format("lib/libdxrun_{}.so", name);
  auto path = program_prefix() / file;
  if (!is_present(path)) path = fs::path{build().binary_folder} / file;
  // Neither LibTorch nor protobuf survives being unloaded.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto symbol = fmt::format("dxrun_{}_module", name);
  const auto* entry = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
  if (entry == nullptr) {
    throw std::runtime_error{fmt::format("cannot load the {} module: {}", name, dlerror())};
  }
  return entry;
}

}  // namespace dxrun
