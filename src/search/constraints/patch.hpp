#pragma once

#include <algorithm>

#include "search/constraint.hpp"

namespace dxrun {

// A rectangle over all channels of an image.
struct Patch {
  Shape image;
  int height = 0;
  int width = 0;
  int row = 0;
  int column = 0;

  static Patch read(Options& options, Shape image, int side) {
    const auto extent = [&](const std::string& key, int most) {
      return static_cast<int>(options.integer(key, std::min(side, most), {1, 1.0 * most},
                                              "the rectangle's " + key + " in pixels"));
    };
    return {image, extent("height", image.height), extent("width", image.width)};
  }

  Patch anywhere(Rng& rng) const {
    Patch placed = *this;
    placed.row = static_cast<int>(rng.below(image.height - height + 1));
    placed.column = static_cast<int>(rng.below(image.width - width + 1));
    return placed;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    const std::size_t run = static_cast<std::size_t>(width) * image.channels;
    for (std::ptrdiff_t y = row; y < row + height; ++y) {
      const std::size_t first = ((y * image.width) + column) * image.channels;
      for (auto element = first; element < first + run; ++element) visit(element);
    }
  }
};

}  // namespace dxrun
