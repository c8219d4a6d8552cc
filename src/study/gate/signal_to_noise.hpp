#pragma once

#include <span>

#include "base/table.hpp"
#include "model/onnx/declared/integer_scales.hpp"

namespace dxrun {

// In dB. Single precision cannot show more, so equal values get this.
inline constexpr double kHighestSnr = 150;

// Sums over a reference's values x and a copy's values y. Places where x is not finite are left
// out.
class SignalToNoise {
 public:
  void add(std::span<const float> reference, std::span<const float> copy);

  // 20 log10(|x| / |x - y|), as in ONNX Runtime's qdq_loss_debug. NaN unless all y are finite.
  double snr() const;
  // The factor g that brings g x closest to y, and the ratio that is then left.
  double gain() const { return ratio(product_, signal_); }
  double snr_after_gain() const;
  double percent_not_finite() const { return 100 * ratio(not_finite_, count_); }

 private:
  double signal_ = 0;   // of x x
  double noise_ = 0;    // of (x - y) (x - y)
  double product_ = 0;  // of x y
  std::size_t count_ = 0;
  std::size_t not_finite_ = 0;
};

// NaN for lists that are empty or of different lengths.
double snr_between(std::span<const float> reference, std::span<const float> copy);

// What a copy's quantisation of a tensor would do to the reference's own values. That does not
// depend on the noise from earlier layers.
struct RoundingLoss {
  double snr = kNoValue;
  double clipped = kNoValue;  // percent of the values
  bool is_mostly_clipping = false;
  double low = kNoValue;  // of the range
  double high = kNoValue;
  double step = kNoValue;
};

class RoundingMeter {
 public:
  explicit RoundingMeter(std::vector<onnx::IntegerScale> scales);

  void add(std::span<const float> values);
  RoundingLoss loss() const;

 private:
  std::vector<onnx::IntegerScale> scales_;
  RoundingLoss range_;
  double signal_ = 0;
  double noise_ = 0;
  double clipping_noise_ = 0;
  std::size_t count_ = 0;
  std::size_t clipped_ = 0;
};

}  // namespace dxrun
