#include "input/input_space.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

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

std::vector<std::pair<std::uint32_t, float>> without_zeros(std::span<const float> row) {
  std::vector<std::pair<std::uint32_t, float>> entries;
  for (std::uint32_t i = 0; i < row.size(); ++i) {
    if (row[i] != 0) entries.emplace_back(i, row[i]);
  }
  return entries;
}

}  // namespace

std::string Shape::text() const {
  return area() == 1 ? std::to_string(channels) : fmt::format("{}x{}x{}", height, width, channels);
}

std::size_t Axes::size() const {
  return std::accumulate(extents.begin(), extents.end(), 1UL, std::multiplies{});
}

std::size_t Axes::stride() const {
  return std::accumulate(extents.begin() + (channel_axis + 1), extents.end(), 1UL,
                         std::multiplies{});
}

std::string Axes::text() const { return fmt::to_string(fmt::join(extents, "x")); }

InputSpace InputSpace::table(std::vector<Feature> features) {
  const Shape shape{static_cast<int>(features.size())};
  OneHotGroups groups;
  for (std::uint32_t i = 0; i < features.size(); ++i) {
    if (features[i].one_hot < 0) continue;
    groups.resize(std::max<std::size_t>(groups.size(), features[i].one_hot + 1));
    groups[features[i].one_hot].push_back(i);
  }
  std::erase(groups, std::vector<std::uint32_t>{});
  const bool has_gaps = std::ranges::any_of(features, &Feature::has_gaps);
  return {.shape = shape,
          .unit = 1,
          .kind = InputKind::kTable,
          .element_axes = {{shape.size()}, 0},
          .features = std::make_shared<const std::vector<Feature>>(std::move(features)),
          .groups = groups.empty() ? nullptr : std::make_shared<const OneHotGroups>(groups),
          .has_gaps = has_gaps};
}

InputSpace InputSpace::tensor(Axes axes, const std::vector<Feature>& channels) {
  std::vector<Feature> elements(axes.size());
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = channels.at(axes.channel_of(i));
  auto space = table(std::move(elements));
  space.kind = InputKind::kTensor;
  space.element_axes = std::move(axes);
  return space;
}

InputSpace InputSpace::texts(std::size_t most_bytes) {
  return {.shape = {static_cast<int>(most_bytes)}, .unit = 1, .kind = InputKind::kText};
}

Axes InputSpace::axes() const {
  if (kind != InputKind::kImage) return element_axes;
  return {{1UL * shape.height, 1UL * shape.width, 1UL * shape.channels}, 2};
}

std::vector<Feature> InputSpace::channel_rules() const {
  std::vector<Feature> rules;
  const auto own = axes();
  for (std::size_t channel = 0; features && channel < own.channels(); ++channel)
    rules.push_back((*features)[channel * own.stride()]);
  return rules;
}

void InputSpace::make_valid(std::span<const float> input, std::span<float> valid) const {
  for (const auto& group : one_hot_groups()) {
    const auto hot =
        std::ranges::max(group, {}, [&](auto i) { return std::fmax(input[i], -INFINITY); });
    const bool any = !(*features)[hot].optional || input[hot] >= 0.5F;
    for (const auto i : group) valid[i] = any && i == hot ? 1 : 0;
  }
  for (std::size_t i = 0; features && i < input.size(); ++i) {
    const auto& feature = (*features)[i];
    if (feature.one_hot >= 0) continue;
    const float within = std::clamp(std::isnan(input[i]) ? 0 : input[i], feature.low, feature.high);
    if (feature.is_gap(input[i]) || feature.is_category()) {
      valid[i] = feature.is_gap(input[i]) ? kGap : feature.nearest_level(within);
      continue;
    }
    // Adding 0 turns -0 into 0, which a sparse row cannot tell apart.
    valid[i] = (feature.integer ? static_cast<float>(std::floor(within + 0.5)) : within) + 0.0F;
  }
  if (features) return;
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
    if (top < 1 && (*features)[group.front()].optional) continue;
    for (const auto i : group) input[i] = input[i] == top ? 1 : input[i] - top + 1;
  }
  if (features) {
    for (std::size_t i = 0; i < input.size(); ++i)
      input[i] = is_gap(i, input[i]) ? kGap : std::clamp(input[i], low(i), high(i));
  } else {
    for (auto& value : input) value = std::clamp(value, kLow, kHigh);
  }
}

Encoded InputSpace::encode(std::span<const float> valid) const {
  if (!features) return {valid.begin(), is_text() ? std::ranges::find(valid, 0.0F) : valid.end()};
  return encode(without_zeros(valid));
}

Encoded InputSpace::encode(std::span<const std::pair<std::uint32_t, float>> entries) const {
  const auto stored = [&](std::uint32_t i, float held) { return is_gap(i, held) ? NAN : held; };
  if (stays_sparse(entries.size(), shape.size())) {
    std::vector<SparseCell> plain;
    for (const auto& [index, value] : entries) plain.push_back({index, stored(index, value)});
    return bytes_of<SparseCell>(plain);
  }
  std::vector<float> row(shape.size());
  for (const auto& [index, value] : entries) row.at(index) = stored(index, value);
  return bytes_of<float>(row);
}

std::vector<std::pair<std::uint32_t, float>> InputSpace::entries(
    std::span<const std::uint8_t> encoded) const {
  if (!features || encoded.size() == dense_bytes()) return without_zeros(as_stored(encoded));
  std::vector<std::pair<std::uint32_t, float>> found;
  for (SparseCell entry{}; !encoded.empty(); encoded = encoded.subspan(sizeof(entry))) {
    std::memcpy(&entry, encoded.data(), sizeof(entry));
    found.emplace_back(entry.index, entry.value);
  }
  return found;
}

void InputSpace::decode(std::span<const std::uint8_t> encoded, std::span<float> input) const {
  if (!features) {
    std::fill(std::ranges::copy(encoded, input.begin()).out, input.end(), 0.0F);
  } else if (encoded.size() == input.size_bytes()) {
    std::memcpy(input.data(), encoded.data(), encoded.size());
  } else {
    std::ranges::fill(input, 0.0F);
    for (SparseCell entry{}; !encoded.empty(); encoded = encoded.subspan(sizeof(entry))) {
      std::memcpy(&entry, encoded.data(), sizeof(entry));
      input[entry.index] = entry.value;
    }
  }
  if (has_gaps) std::ranges::replace_if(input, [](float value) { return std::isnan(value); }, kGap);
}

std::vector<float> InputSpace::decode(std::span<const std::uint8_t> encoded) const {
  std::vector<float> input(shape.size());
  decode(encoded, input);
  return input;
}

std::vector<float> InputSpace::as_stored(std::span<const std::uint8_t> encoded) const {
  auto input = decode(encoded);
  for (std::size_t i = 0; has_gaps && i < input.size(); ++i)
    input[i] = is_gap(i, input[i]) ? NAN : input[i];
  return input;
}

Encoded InputSpace::dense(Encoded encoded) const {
  if (encoded.size() == dense_bytes()) return encoded;
  return bytes_of<float>(as_stored(encoded));
}

}  // namespace dxrun
