#pragma once

#include <stdexcept>
#include <string>

#include "base/build.hpp"

namespace dxrun {

// A symbol of a shared library in the program's own lib/, which is never closed.
void* library_symbol(const std::string& file, const std::string& symbol);

// The symbol dxrun_NAME_module of lib/libdxrun_NAME.so.
const void* open_module(const std::string& name);

// Large libraries sit behind such modules, so that only ranks that use one wait for it to load.
template <class Module>
Module load_module(const std::string& name) {
  const auto& module = *static_cast<const Module*>(open_module(name));
  if (module.source_hash() != build().source_hash) {
    throw std::runtime_error{"libdxrun_" + name + ".so is from another build than this program"};
  }
  return module;
}

}  // namespace dxrun
