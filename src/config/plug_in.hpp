#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "config/options.hpp"

namespace dxrun {

// The table of one kind of plug-in. It serves the lookup, `dxrun list` and the contract tests.
template <class Product, class... Context>
struct Registry {
  struct PlugIn {
    std::string name;
    std::unique_ptr<Product> (*make)(Options&, const Context&...);
    std::string summary;
  };

  std::string kind;
  std::vector<PlugIn> plug_ins;

  // Builds the plug-in that options.name chooses; null where the name is wrong. `defaults` holds
  // the domain's preferred options in a table for each name.
  std::unique_ptr<Product> make(Options& options, const std::optional<std::string>& fallback,
                                const Value& defaults, const Context&... context) const {
    const auto names = to_vector(plug_ins, &PlugIn::name);
    const auto name =
        options.choice("name", options.has("name") ? std::nullopt : fallback, names, "the " + kind);
    for (const auto& plug_in : plug_ins) {
      if (plug_in.name != name) continue;
      options.set_owner(kind + " \"" + name + "\"");
      options.prefer(defaults.find(name));
      return plug_in.make(options, context...);
    }
    options.accept_rest();
    return nullptr;
  }
};

}  // namespace dxrun
