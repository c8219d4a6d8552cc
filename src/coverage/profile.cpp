#include "coverage/profile.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {

Profile::Profile(std::size_t neurons, std::vector<std::size_t> traced)
    : traced_{std::move(traced)},
      low_(neurons, std::numeric_limits<float>::infinity()),
      high_(neurons, -std::numeric_limits<float>::infinity()),
      mean_(neurons),
      squares_(neurons) {}

// Welford's update.
void Profile::add(const Activations& activations) {
  predicted_.push_back(activations.predicted);
  labels_.push_back(activations.label < 0 ? activations.predicted : activations.label);
  const double share = 1 / static_cast<double>(predicted_.size());
  for (std::size_t i = 0; i < low_.size(); ++i) {
    const float value = activations.values[i];
    low_[i] = std::min(low_[i], value);
    high_[i] = std::max(high_[i], value);
    const double offset = value - mean_[i];
    mean_[i] += offset * share;
    squares_[i] += offset * (value - mean_[i]);
  }
  for (const auto neuron : traced_) traces_.push_back(activations.values[neuron]);
}

// Chan, Golub and LeVeque's pairwise update.
void Profile::append(const Profile& later) {
  if (later.predicted_.empty()) return;
  const auto before = static_cast<double>(predicted_.size());
  predicted_.insert(predicted_.end(), later.predicted_.begin(), later.predicted_.end());
  labels_.insert(labels_.end(), later.labels_.begin(), later.labels_.end());
  traces_.insert(traces_.end(), later.traces_.begin(), later.traces_.end());
  const double share = 1 - (before / static_cast<double>(predicted_.size()));
  for (std::size_t i = 0; i < low_.size(); ++i) {
    low_[i] = std::min(low_[i], later.low_[i]);
    high_[i] = std::max(high_[i], later.high_[i]);
    const double offset = later.mean_[i] - mean_[i];
    mean_[i] += offset * share;
    squares_[i] += later.squares_[i] + (offset * offset * before * share);
  }
}

double Profile::deviation(std::size_t neuron) const {
  return std::sqrt(squares_[neuron] / static_cast<double>(predicted_.size()));
}

std::size_t Profile::classes() const { return std::ranges::max(predicted_) + 1; }

std::vector<float> Profile::traces(std::span<const std::size_t> neurons,
                                   std::optional<std::size_t> of_class, bool only_right) const {
  std::vector<std::pair<std::size_t, std::size_t>> runs;  // of neighbouring columns
  for (const auto neuron : neurons) {
    const std::size_t column = std::ranges::lower_bound(traced_, neuron) - traced_.begin();
    if (runs.empty() || runs.back().second != column) runs.emplace_back(column, column);
    ++runs.back().second;
  }
  const auto belongs = [&](std::size_t predicted) {
    return of_class.value_or(predicted) == predicted;
  };
  std::vector<float> own;
  own.reserve(std::ranges::count_if(predicted_, belongs) * neurons.size());
  for (std::size_t input = 0; input < predicted_.size(); ++input) {
    if (!belongs(predicted_[input]) || (only_right && labels_[input] != predicted_[input]))
      continue;
    const float* trace = &traces_[input * traced_.size()];
    for (const auto& [first, end] : runs) own.insert(own.end(), trace + first, trace + end);
  }
  return own;
}

std::string Profile::save() const {
  std::string bytes;
  const auto put = [&](const auto&... arrays) {
    (bytes.append(reinterpret_cast<const char*>(arrays.data()), std::span{arrays}.size_bytes()),
     ...);
  };
  put(low_, high_, mean_, squares_, predicted_, labels_, traces_);
  return bytes;
}

bool Profile::load(std::string_view bytes) {
  const auto fixed = low_.size() * 2 * (sizeof(float) + sizeof(double));
  const auto each = (2 * sizeof(int)) + (traced_.size() * sizeof(float));
  if (bytes.size() < fixed || (bytes.size() - fixed) % each != 0) return false;
  predicted_.resize((bytes.size() - fixed) / each);
  labels_.resize(predicted_.size());
  traces_.resize(predicted_.size() * traced_.size());
  const auto take = [&](auto& array) {
    const auto size = std::span{array}.size_bytes();
    bytes.copy(reinterpret_cast<char*>(array.data()), size);
    bytes.remove_prefix(size);
  };
  [&](auto&... arrays) { (take(arrays), ...); }(low_, high_, mean_, squares_, predicted_, labels_,
                                                traces_);
  return true;
}

}  // namespace dxrun
