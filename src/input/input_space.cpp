#include "input/input_space.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

namespace dxrun {
namespace {

struct SparseCell {
  std::uint32_t index;
  float value;
};

// A row is sparse only where that is strictly shorter, so its length tells the two forms apart.
bool stays_sparse(std::size_t entries, std::size_t width) {
  return entries * sizeof(SparseCell) < width * sizeof(float);
}

template <class Plain>
Encoded bytes_of(std::span<const Plain> values) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
  return {first, first + values.size_bytes()};
}

}  // namespace

std::string Shape::text() const {
  return area() == 1 ? std::to_string(channels) : fmt::format("{}x{}x{}", height, width, channels);
}

InputSpace InputSpace::table(std::vector<Feature> features) {
  const Shape shape{static_cast<int>(features.size())};
  OneHotGroups groups;
  for (std::uint32_t i = 0; i < features.size(); ++i) {
    if (features[i].one_hot < 0) continue;
    groups.resize(std::max<std::size_t>(groups.size(), features[i].one_hot + 1));
    groups[features[i].one_hot].push_back(i);
  }
  std::erase(groups, std::vector<std::uint32_t>{});
  return {.shape = shape,
          .unit = 1,
          .features = std::make_shared<const std::vector<Feature>>(std::move(features)),
          .groups = groups.empty() ? nullptr : std::make_shared<const OneHotGroups>(groups)};
}

void InputSpace::make_valid(std::span<const float> input, std::span<float> valid) const {
  for (const auto& group : one_hot_groups()) {
    const auto hot =
        std::ranges::max(group, {}, [&](auto i) { return std::fmax(input[i], -INFINITY); });
    for (const auto i : group) valid[i] = i == hot ? 1 : 0;
  }
  for (std::size_t i = 0; is_table() && i < input.size(); ++i) {
    const auto& feature = (*features)[i];
    if (feature.one_hot >= 0) continue;
    const float within = std::clamp(std::isnan(input[i]) ? 0 : input[i], feature.low, feature.high);
    // Adding 0 turns -0 into 0, which a sparse row cannot tell apart.
    valid[i] = (feature.integer ? static_cast<float>(std::floor(within + 0.5)) : within) + 0.0F;
  }
  if (is_table()) return;
  for (std::size_t i = 0; i < input.size(); ++i) {
    const float above = input[i] > kLow ? input[i] : kLow;  // also takes NaN to kLow
    const float within = above < kHigh ? above : kHigh;
    valid[i] =
        static_cast<float>(static_cast<int>(within + 0.5F));  // NOLINT(*-incorrect-roundings)
  }
}

void InputSpace::clip(std::span<float> input) const {
  // A group is shifted as a whole, or the column that has passed the others would only tie.
  for (const auto& group : one_hot_groups()) {
    const float top = input[std::ranges::max(group, {}, [&](auto i) { return input[i]; })];
    for (const auto i : group) input[i] = input[i] == top ? 1 : input[i] - top + 1;
  }
  if (is_table()) {
    for (std::size_t i = 0; i < input.size(); ++i) input[i] = std::clamp(input[i], low(i), high(i));
  } else {
    for (auto& value : input) value = std::clamp(value, kLow, kHigh);
  }
}

Encoded InputSpace::encode(std::span<const float> valid) const {
  if (!is_table()) return {valid.begin(), valid.end()};
  std::vector<std::pair<std::uint32_t, float>> entries;
  for (std::uint32_t i = 0; i < valid.size(); ++i) {
    if (valid[i] != 0) entries.emplace_back(i, valid[i]);
  }
  return encode(entries);
}

Encoded InputSpace::encode(std::span<const std::pair<std::uint32_t, float>> entries) const {
  if (stays_sparse(entries.size(), shape.size())) {
    std::vector<SparseCell> plain;
    for (const auto& [index, value] : entries) plain.push_back({index, value});
    return bytes_of<SparseCell>(plain);
  }
  std::vector<float> row(shape.size());
  for (const auto& [index, value] : entries) row.at(index) = value;
  return bytes_of<float>(row);
}

std::vector<std::pair<std::uint32_t, float>> InputSpace::entries(
    std::span<const std::uint8_t> encoded) const {
  std::vector<std::pair<std::uint32_t, float>> found;
  if (is_table() && encoded.size() != dense_bytes()) {
    for (SparseCell entry{}; !encoded.empty(); encoded = encoded.subspan(sizeof(entry))) {
      std::memcpy(&entry, encoded.data(), sizeof(entry));
      found.emplace_back(entry.index, entry.value);
    }
    return found;
  }
  const auto row = decode(encoded);
  for (std::uint32_t i = 0; i < row.size(); ++i) {
    if (row[i] != 0) found.emplace_back(i, row[i]);
  }
  return found;
}

void InputSpace::decode(std::span<const std::uint8_t> encoded, std::span<float> input) const {
  if (!is_table()) {
    std::ranges::copy(encoded, input.begin());
  } else if (encoded.size() == input.size_bytes()) {
    std::memcpy(input.data(), encoded.data(), encoded.size());
  } else {
    std::ranges::fill(input, 0.0F);
    for (SparseCell entry{}; !encoded.empty(); encoded = encoded.subspan(sizeof(entry))) {
      std::memcpy(&entry, encoded.data(), sizeof(entry));
      input[entry.index] = entry.value;
    }
  }
}

std::vector<float> InputSpace::decode(std::span<const std::uint8_t> encoded) const {
  std::vector<float> input(shape.size());
  decode(encoded, input);
  return input;
}

Encoded InputSpace::dense(Encoded encoded) const {
  if (encoded.size() == dense_bytes()) return encoded;
  return bytes_of<float>(decode(encoded));
}

}  // namespace dxrun
