#pragma once

#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"

namespace dxrun {

// All that a result depends on, as lines of "part: hash", so that a difference can be named.
struct Identity {
  std::string text;

  Identity& add(const std::string& part, std::string_view content) {
    text += part + ": " + sha256_of(content) + "\n";
    return *this;
  }
  std::string hex() const { return sha256_of(text); }

  // Such as "data, models"; empty where they are the same.
  std::string differences(const Identity& other) const {
    std::vector<std::string> parts;
    for (const auto& [ours, theirs] : {std::pair{&text, &other.text}, {&other.text, &text}}) {
      const auto known = split(*theirs, '\n');
      for (const auto& line : split(*ours, '\n')) {
        const auto part = line.substr(0, line.find(':'));
        if (!contains(known, line) && !contains(parts, part)) parts.push_back(part);
      }
    }
    // Another build may hash the other parts in its own way.
    return contains(parts, "build") ? "build" : join(parts, ", ");
  }
};

}  // namespace dxrun
