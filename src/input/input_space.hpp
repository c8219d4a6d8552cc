#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "input/feature.hpp"
#include "input/input_kind.hpp"

namespace dxrun {

struct Shape {
  int channels = 1;
  int height = 1;
  int width = 1;

  std::size_t area() const { return static_cast<std::size_t>(height) * width; }
  std::size_t size() const { return area() * channels; }
  std::string text() const;
  bool operator==(const Shape&) const = default;
};

// For each group, its columns.
using OneHotGroups = std::vector<std::vector<std::uint32_t>>;

// The axes of one input, with the last innermost. The elements at one place along `channel_axis`
// share their rule, mean and std; without that axis, all do.
struct Axes {
  std::vector<std::size_t> extents;
  int channel_axis = -1;

  std::size_t size() const;
  std::size_t channels() const { return channel_axis < 0 ? 1 : extents[channel_axis]; }
  // How many elements lie between two neighbouring channels.
  std::size_t stride() const;
  std::size_t channel_of(std::size_t element) const { return element / stride() % channels(); }
  std::string text() const;
};

struct InputFormat;

// A valid input as it is stored and sent. For an image, its pixels, and for a text, its UTF-8.
using Encoded = std::vector<std::uint8_t>;

// What a valid input is: an 8-bit image with its channels innermost, a table's row, a tensor of
// real numbers, or a text. Each is held as floats in data units. A text's are its bytes and then
// zeros, and no arithmetic is done on them.
struct InputSpace {
  static constexpr float kLow = 0;
  static constexpr float kHigh = 255;

  Shape shape;  // as a graph takes it: all but images are flat
  // Data units in 1 of the declared scale, on which steps and distances are given.
  float unit = kHigh;
  InputKind kind = InputKind::kImage;
  Axes element_axes;                                        // of `features`
  std::shared_ptr<const std::vector<Feature>> features;     // by element; null for grey levels
  std::shared_ptr<const std::vector<std::string>> classes;  // their names; may be null
  std::shared_ptr<const InputFormat> format;   // how a Source reads files into this space
  std::shared_ptr<const OneHotGroups> groups;  // null where there are none
  bool has_gaps = false;                       // in any feature

  static InputSpace table(std::vector<Feature> features);
  static InputSpace tensor(Axes axes, const std::vector<Feature>& channels);
  static InputSpace texts(std::size_t most_bytes);

  const InputTraits& traits() const { return traits_of(kind); }
  bool is_text() const { return kind == InputKind::kText; }
  // As inputs are stored and exported. A text has none.
  Axes axes() const;
  // What table() or tensor() was given; none for images.
  std::vector<Feature> channel_rules() const;

  bool is_whole(std::size_t i) const { return !features || (*features)[i].integer; }
  Feature::Change change(std::size_t i) const {
    return features ? (*features)[i].change : Feature::Change::kFree;
  }
  float low(std::size_t i) const { return features ? (*features)[i].low : kLow; }
  float high(std::size_t i) const { return features ? (*features)[i].high : kHigh; }
  // A factor on `unit` for one element.
  float scale(std::size_t i) const { return features ? (*features)[i].scale : 1; }

  // How far one element has moved, over its scale. All other texts are equally far.
  double distance(std::size_t i, float from, float to) const {
    const double change = std::abs(double{to} - from);
    return (features && (*features)[i].is_text() ? std::min(change, 1.0) : change) / scale(i);
  }
  bool is_gap(std::size_t i, float held) const { return has_gaps && (*features)[i].is_gap(held); }

  std::span<const std::vector<std::uint32_t>> one_hot_groups() const {
    return groups ? std::span{*groups} : std::span<const std::vector<std::uint32_t>>{};
  }

  // Clips and rounds. Halves go up, so that a uniform shift stays uniform. Of a one-hot group, the
  // first of the largest becomes the 1; in an optional one, only if it rounds to 1. A category
  // takes its nearest level, and a gap stays one. The two spans may be the same.
  void make_valid(std::span<const float> input, std::span<float> valid) const;
  void clip(std::span<float> input) const;

  // A row that is mostly zeros takes room only for the rest. A gap is stored as NaN.
  Encoded encode(std::span<const float> valid) const;
  // For rows too wide to expand: the features that are not 0, ascending, and their values.
  Encoded encode(std::span<const std::pair<std::uint32_t, float>> entries) const;
  // The reverse of that.
  std::vector<std::pair<std::uint32_t, float>> entries(std::span<const std::uint8_t> encoded) const;
  void decode(std::span<const std::uint8_t> encoded, std::span<float> input) const;
  std::vector<float> decode(std::span<const std::uint8_t> encoded) const;
  // The same with NaN for a gap, as other programs read it.
  std::vector<float> as_stored(std::span<const std::uint8_t> encoded) const;
  // With its zeros written out, so that it takes dense_bytes(): a byte a grey level, or else a
  // float.
  Encoded dense(Encoded encoded) const;
  std::size_t dense_bytes() const { return shape.size() * (features ? sizeof(float) : 1); }
};

}  // namespace dxrun
