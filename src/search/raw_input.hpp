#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace dxrun {

// An input as a search saw it, valid or not, within a trial's notes.
struct RawInput {
  std::uint32_t seed = 0;
  std::int32_t aim = -1;  // the element of the first layer that it was to raise, if any
  std::span<const float> input;

  void append_to(std::vector<float>& notes) const {
    notes.insert(notes.end(), {std::bit_cast<float>(seed), std::bit_cast<float>(aim + 1)});
    notes.insert(notes.end(), input.begin(), input.end());
  }

  static std::vector<RawInput> all_in(std::span<const float> notes, std::size_t size) {
    std::vector<RawInput> all;
    for (; !notes.empty(); notes = notes.subspan(2 + size))
      all.push_back({std::bit_cast<std::uint32_t>(notes[0]),
                     std::bit_cast<std::int32_t>(notes[1]) - 1, notes.subspan(2, size)});
    return all;
  }
};

}  // namespace dxrun
