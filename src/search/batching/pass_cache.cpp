#include "search/batching/pass_cache.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace dxrun {
namespace {

// For each slot: of inputs with their gradients, and of what was read about each input.
constexpr std::size_t kMostInputFloats = 1 << 20;
constexpr std::size_t kMostReadFloats = 1 << 13;

// Never 0. It only has to tell most inputs apart.
std::uint64_t fingerprint_of(std::span<const float> input) {
  std::uint64_t sum = 1;
  for (const float value : input) sum += std::bit_cast<std::uint32_t>(value);
  return sum;
}

}  // namespace

PassCache::PassCache(Evaluator& evaluator, std::size_t slot, std::size_t input_size,
                     std::size_t most_inputs)
    : evaluator_{evaluator},
      slot_{slot},
      entries_(std::min(most_inputs, kMostInputFloats / (2 * input_size))),
      fingerprints_(entries_.size()) {}

void PassCache::forget() {
  std::ranges::fill(fingerprints_, 0);
  newest_ = 0;
  has_failed_ = false;
}

void PassCache::meet(std::span<const float> input) {
  if (entries_.empty()) return;
  if (fingerprints_[newest_] != 0) newest_ = (newest_ + 1) % entries_.size();
  current_ = newest_;
  fingerprints_[current_] = 0;
  fingerprint_ = fingerprint_of(input);
  auto& entry = entries_[current_];
  entry.input.assign(input.begin(), input.end());
  entry.reads.clear();
  entry.values.clear();
  from_cache_ = false;
  in_slot_ = true;
}

bool PassCache::turn_to(std::span<const float> input) {
  if (has_failed_ || entries_.empty()) return false;
  const auto fingerprint = fingerprint_of(input);
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (fingerprints_[i] != fingerprint ||
        std::memcmp(entries_[i].input.data(), input.data(), input.size_bytes()) != 0)
      continue;
    current_ = i;
    fingerprint_ = fingerprint;
    next_read_ = 0;
    from_cache_ = true;
    in_slot_ = false;
    return true;
  }
  return false;
}

void PassCache::keep(const GradientRequest& answered) {
  if (entries_.empty()) return;
  auto& entry = entries_[current_];
  entry.objective.assign(answered.objective.begin(), answered.objective.end());
  entry.gradient.assign(answered.gradient.begin(), answered.gradient.end());
  fingerprints_[current_] = entry.values.size() < kMostReadFloats ? fingerprint_ : 0;
}

bool PassCache::answer(const GradientRequest& request) const {
  const auto& entry = entries_[current_];
  if (!std::ranges::equal(entry.objective, request.objective)) return false;
  std::ranges::copy(entry.gradient, request.gradient.begin());
  return true;
}

bool PassCache::look_up(Question question, std::span<float> values) {
  const auto& entry = entries_[current_];
  for (auto left = entry.reads.size(); left > 0; --left) {
    if (next_read_ >= entry.reads.size()) next_read_ = 0;
    const auto& [asked, first] = entry.reads[next_read_++];
    if (asked != question) continue;
    std::copy_n(&entry.values[first], values.size(), values.begin());
    return true;
  }
  return false;
}

template <class Compute>
void PassCache::ask(Question question, std::span<float> values, Compute compute) {
  if (entries_.empty()) return compute();
  if (from_cache_ && look_up(question, values)) return;
  auto& entry = entries_[current_];
  if (!std::exchange(in_slot_, true)) {
    std::vector<std::span<const float>> inputs(evaluator_.slots());
    inputs[slot_] = entry.input;
    evaluator_.forward(inputs);
    has_failed_ = true;
  }
  compute();
  if (entry.values.size() >= kMostReadFloats) return;
  entry.reads.emplace_back(question, entry.values.size());
  entry.values.insert(entry.values.end(), values.begin(), values.end());
}

void PassCache::read(std::size_t slot, int model, TensorId tensor, std::span<float> values) {
  ask({.model = model, .tensor = tensor, .size = values.size()}, values,
      [&] { evaluator_.read(slot, model, tensor, values); });
}

ChannelSummary PassCache::summarise(std::size_t slot, int model, TensorId tensor, int channel) {
  std::array<float, 3> parts{};
  ask({model, tensor, channel, parts.size()}, parts, [&] {
    const auto [mean, low, high] = evaluator_.summarise(slot, model, tensor, channel);
    parts = {mean, low, high};
  });
  return {parts[0], parts[1], parts[2]};
}

}  // namespace dxrun
