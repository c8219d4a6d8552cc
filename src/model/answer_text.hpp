#pragma once

#include <span>

#include "base/text.hpp"
#include "input/units.hpp"
#include "model/output.hpp"

namespace dxrun {

// One model's answer: its class, the tags that are on, or its first few values.
inline std::string answer_text(const InputSpace& space, OutputKind kind,
                               std::span<const float> answer) {
  constexpr std::size_t kMostValues = 8;
  if (kind == OutputKind::kClasses) return class_text(space, answer.front());
  const bool tags = kind == OutputKind::kTags && std::isfinite(answer.front());
  const bool named = space.classes && space.classes->size() == answer.size();
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < answer.size(); ++i) {
    if (tags && answer[i] == 1) parts.push_back(named ? (*space.classes)[i] : std::to_string(i));
    if (!tags && i <= kMostValues)
      parts.push_back(i < kMostValues ? to_text(count_cell(answer[i])) : "...");
  }
  return parts.empty() ? "no tags" : join(parts, ", ");
}

}  // namespace dxrun
