#pragma once

#include <cstdint>

#include "config/options.hpp"

namespace dxrun {

// Whose version of a published method runs: the authors' code, the paper's text, or ours.
enum class Mode : std::uint8_t { kReleased, kPaper, kSound };

// Reads `mode`, and lets the domain's defaults for that mode apply to the options read after it.
inline Mode read_mode(Options& options, const std::vector<std::string>& modes) {
  const auto name = options.choice("mode", "sound", modes, "the variant");
  options.prefer_section(name);
  if (name == "released") return Mode::kReleased;
  return name == "paper" ? Mode::kPaper : Mode::kSound;
}

}  // namespace dxrun
