#pragma once

#include <cmath>
#include <string>

#include "base/table.hpp"
#include "input/input_space.hpp"

namespace dxrun {

// A distance on the declared scale, in one element's data units. It is whole where the element is,
// so that rounding cannot carry a change past it. A distance that reaches one other text reaches
// all.
inline float in_data_units(const InputSpace& space, std::size_t i, double distance) {
  const double units = distance * space.unit * space.scale(i);
  if (units + 1e-9 >= 1 && space.features && (*space.features)[i].is_text())
    return std::max(space.high(i), 1.0F);
  return static_cast<float>(space.is_whole(i) ? std::floor(units + 1e-9) : units);
}

// A class by its name where that is known, or else the number.
inline std::string class_text(const InputSpace& space, float answer) {
  const bool named =
      space.classes && answer >= 0 && answer < static_cast<float>(space.classes->size());
  return named ? (*space.classes)[static_cast<std::size_t>(answer)] : to_text(count_cell(answer));
}

}  // namespace dxrun
