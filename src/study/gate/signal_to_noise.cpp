#include "study/gate/signal_to_noise.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
namespace {

double decibels(double signal, double noise) {
  if (noise <= 0) return kHighestSnr;
  return std::clamp(10 * std::log10(signal / noise), -kHighestSnr, kHighestSnr);
}

}  // namespace

void SignalToNoise::add(std::span<const float> reference, std::span<const float> copy) {
  for (std::size_t i = 0; i < reference.size(); ++i) {
    const double x = reference[i];
    const double y = copy[i];
    if (!std::isfinite(x)) continue;
    ++count_;
    if (!std::isfinite(y)) {
      ++not_finite_;
      continue;
    }
    signal_ += x * x;
    noise_ += (x - y) * (x - y);
    product_ += x * y;
  }
}

double SignalToNoise::snr() const {
  return not_finite_ > 0 || count_ == 0 ? kNoValue : decibels(signal_, noise_);
}

// With e = y - x, the part of e that is not along x has the energy e e - (g - 1)^2 x x.
double SignalToNoise::snr_after_gain() const {
  if (std::isnan(snr()) || product_ == 0) return kNoValue;
  const double factor = gain();
  return decibels(factor * factor * signal_, noise_ - ((factor - 1) * (factor - 1) * signal_));
}

double snr_between(std::span<const float> reference, std::span<const float> copy) {
  if (reference.size() != copy.size()) return kNoValue;
  SignalToNoise sums;
  sums.add(reference, copy);
  return sums.snr();
}

RoundingMeter::RoundingMeter(std::vector<onnx::IntegerScale> scales) : scales_{std::move(scales)} {
  for (const auto& scale : scales_) {
    range_.low = std::fmax(range_.low, (scale.lowest() - scale.zero) * scale.step);
    range_.high = std::fmin(range_.high, (scale.highest() - scale.zero) * scale.step);
    range_.step = std::fmax(range_.step, scale.step);
  }
}

void RoundingMeter::add(std::span<const float> values) {
  if (scales_.empty()) return;
  std::vector<float> rounded(values.begin(), values.end());
  for (const auto& scale : scales_) {
    const float low = scale.lowest() - scale.zero;
    const float high = scale.highest() - scale.zero;
    for (auto& value : rounded)
      value = std::rint(std::clamp(value / scale.step, low, high)) * scale.step;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double x = values[i];
    if (!std::isfinite(x)) continue;
    const double noise = (x - rounded[i]) * (x - rounded[i]);
    ++count_;
    signal_ += x * x;
    noise_ += noise;
    if (x < range_.low - (range_.step / 2) || x > range_.high + (range_.step / 2)) {
      ++clipped_;
      clipping_noise_ += noise;
    }
  }
}

RoundingLoss RoundingMeter::loss() const {
  if (count_ == 0) return {};
  auto loss = range_;
  loss.snr = decibels(signal_, noise_);
  loss.clipped = 100 * ratio(clipped_, count_);
  loss.is_mostly_clipping = clipping_noise_ > noise_ / 2;
  return loss;
}

}  // namespace dxrun
