#pragma once

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "config/options.hpp"
#include "input/input_space.hpp"

namespace dxrun {

// The key `kind` of [input], where it is given.
inline std::optional<InputKind> read_input_kind(Options& input) {
  if (!input.given("kind")) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& traits : kInputKinds) names.emplace_back(traits.name);
  const auto name = input.choice("kind", names.front(), names, "what an input is");
  return static_cast<InputKind>(std::ranges::find(names, name) - names.begin());
}

// How a plug-in declares the kinds that it takes. Refuses any other, and returns false then.
inline bool takes_only(std::initializer_list<InputKind> kinds, const InputSpace& space,
                       Options& plug_in, std::string_view advice = "") {
  if (std::ranges::count(kinds, space.kind) > 0) return true;
  std::vector<std::string> names;
  for (const auto kind : kinds) names.emplace_back(traits_of(kind).plural);
  plug_in.reject("name", "is for {}, and these inputs are {}{}{}", join(names, " and "),
                 space.traits().plural, advice.empty() ? "" : "; ", advice);
  return false;
}

inline bool takes_only_numbers(const InputSpace& space, Options& plug_in,
                               std::string_view advice = "") {
  return takes_only({InputKind::kImage, InputKind::kTable, InputKind::kTensor}, space, plug_in,
                    advice);
}

}  // namespace dxrun
