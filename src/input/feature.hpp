// A table's cell is held as one float. This says what that float stands for.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <span>

#include "base/table.hpp"

namespace dxrun {

// A missing cell is held as this float, which equals itself and which no step can move. It is
// stored, and given to a model, as NaN.
inline constexpr float kGap = std::numeric_limits<float>::lowest();

// A value that occurs in the data, and the float that stands for it.
struct Level {
  float held = 0;
  Cell value;

  bool operator==(const Level&) const = default;
};

// A column of a table, or a channel of a tensor. A binary one is an integer between 0 and 1.
struct Feature {
  enum class Change : std::uint8_t { kFree, kIncrease, kFrozen };
  // Codes and texts take no values but their levels. Codes are numbers, and texts have no order.
  enum class Kind : std::uint8_t { kNumber, kCode, kText };

  std::string name;
  float low = std::numeric_limits<float>::lowest();
  float high = std::numeric_limits<float>::max();
  bool integer = false;  // and then so are its bounds
  Change change = Change::kFree;
  float scale = 1;        // data units in 1 of the declared scale
  int one_hot = -1;       // its group of columns, of which at most one is 1; they count from 0
  bool optional = false;  // its group may be all 0, as where the first level was dropped
  Kind kind = Kind::kNumber;
  bool has_gaps = false;
  bool needs_doubles = false;  // floats would blur the differences between its values
  double origin = 0;           // is taken off a number before it is held, also off the bounds
  // Both their floats and their values ascend. A plain number has levels only for the values that
  // its floats would not give back.
  std::shared_ptr<const std::vector<Level>> level_list;

  std::span<const Level> levels() const {
    return level_list ? std::span{*level_list} : std::span<const Level>{};
  }
  bool is_category() const { return kind != Kind::kNumber; }
  bool is_text() const { return kind == Kind::kText; }
  bool is_gap(float held) const { return has_gaps && held == kGap; }
  // Whether every float stands for itself.
  bool is_plain() const { return !level_list && !has_gaps && !needs_doubles && origin == 0; }

  // The value that a model gets and an export shows. A gap gives NaN.
  Cell value_of(float held) const;
  // The reverse of that. It gives nothing for a value that a category lacks.
  std::optional<float> held_for(const Cell& value) const;
  // The float of a category's nearest level.
  float nearest_level(float held) const;
  // Moves `held` to within the outermost levels from `from` to `to`, of which there must be one.
  float clamp_to_levels(float held, float from, float to) const;
};

// A whole number becomes an integer, so that each number has one form.
Cell number_cell(long double number);
// A long double holds every double and every 64-bit integer. A text gives NaN.
long double number_in(const Cell& cell);

}  // namespace dxrun
