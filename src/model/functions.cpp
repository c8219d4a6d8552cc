#include "model/functions.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

namespace dxrun {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

// Hendrycks and Gimpel 2016: GELU is about x / 2 * (1 + tanh(sqrt(2 / pi) * (x + kCubic * x^3))).
constexpr double kCubic = 0.044715;
double gelu_tanh(double x) { return std::tanh(sqrt2 * inv_sqrtpi * (x + (kCubic * x * x * x))); }

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normal_cdf(double x) { return std::erfc(-x / sqrt2) / 2; }
double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }

float drop_bits(float value, unsigned count) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const auto half = (1U << (count - 1)) - 1 + ((bits >> count) & 1U);
  return std::bit_cast<float>((bits + half) >> count << count);
}

}  // namespace

double Unary::operator()(double x) const {
  switch (function) {
    case Function::kIdentity:
      return x;
    case Function::kAbs:
      return std::abs(x);
    case Function::kAtan:
      return alpha * std::atan(x);
    case Function::kCeil:
      return std::ceil(x);
    case Function::kClip:
      return clip(x, low(), high());
    case Function::kElu:
      return beta * (x > 0 ? x : alpha * std::expm1(x));
    case Function::kErf:
      return std::erf(x);
    case Function::kExp:
      return std::exp(x);
    case Function::kFloor:
      return std::floor(x);
    case Function::kGelu:
      return x * normal_cdf(x);
    case Function::kGeluTanh:
      return x / 2 * (1 + gelu_tanh(x));
    case Function::kHardSigmoid:
      return clip((alpha * x) + beta, 0, 1);
    case Function::kHardSwish:
      return x * clip((x / 6) + 0.5, 0, 1);
    case Function::kIsNan:
      return std::isnan(x) ? 1 : 0;
    case Function::kLeakyRelu:
      return x > 0 ? x : alpha * x;
    case Function::kLog:
      return std::log(x);
    case Function::kRaise:
      return std::pow(x, alpha);
    case Function::kSigmoid:
      return sigmoid(x);
    case Function::kRound:
      return std::nearbyint(x);
    case Function::kSign:
      return x > 0 ? 1 : (x < 0 ? -1 : x);
    case Function::kSoftplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case Function::kTanh:
      return std::tanh(x);
    default:
      throw std::logic_error{"not a function of one value"};
  }
}

double Unary::derivative(double x) const {
  switch (function) {
    case Function::kIdentity:
    case Function::kRound:
    case Function::kSign:
      return 1;
    case Function::kAbs:
      return x == 0 ? 0 : std::copysign(1, x);
    case Function::kAtan:
      return alpha / (1 + (x * x));
    case Function::kCeil:
    case Function::kFloor:
    case Function::kIsNan:
      return 0;
    case Function::kClip:
      return x > low() && x < high() ? 1 : 0;
    case Function::kElu:
      return beta * (x > 0 ? 1 : alpha * std::exp(x));
    case Function::kErf:
      return 2 * inv_sqrtpi * std::exp(-x * x);
    case Function::kExp:
      return std::exp(x);
    case Function::kGelu:
      return normal_cdf(x) + (x * std::exp(-x * x / 2) * inv_sqrtpi / sqrt2);
    case Function::kGeluTanh: {
      const double t = gelu_tanh(x);
      return (1 + t + (x * (1 - (t * t)) * sqrt2 * inv_sqrtpi * (1 + (3 * kCubic * x * x)))) / 2;
    }
    case Function::kHardSigmoid:
      return std::abs((alpha * x) + beta - 0.5) < 0.5 ? alpha : 0;
    case Function::kHardSwish:
      return std::abs(x) < 3 ? (x / 3) + 0.5 : static_cast<double>(x > 0);
    case Function::kLeakyRelu:
      return x > 0 ? 1 : alpha;
    case Function::kLog:
      return 1 / x;
    case Function::kRaise:
      return alpha == 0 ? 0 : alpha * std::pow(x, alpha - 1);
    case Function::kSigmoid:
      return sigmoid(x) * sigmoid(-x);
    case Function::kSoftplus:
      return sigmoid(x);
    case Function::kTanh:
      return 1 - (std::tanh(x) * std::tanh(x));
    default:
      throw std::logic_error{"not a function of one value"};
  }
}

double combine(Function function, double a, double b) {
  switch (function) {
    case Function::kAdd:
      return a + b;
    case Function::kSubtract:
      return a - b;
    case Function::kMultiply:
      return a * b;
    case Function::kDivide:
      return a / b;
    case Function::kPower:
      return std::pow(a, b);
    case Function::kMaximum:
      return std::max(a, b);
    case Function::kMinimum:
      return std::min(a, b);
    case Function::kEqual:
      return a == b ? 1 : 0;
    case Function::kLess:
      return a < b ? 1 : 0;
    default:
      throw std::logic_error{"not a function of two values"};
  }
}

float round_to(Precision precision, float value) {
  if (precision == Precision::kFp32 || !std::isfinite(value)) return value;
  if (precision == Precision::kBf16) return drop_bits(value, 16);
  // Below 2^-14, fp16 counts in steps of 2^-24.
  if (std::abs(value) < 0x1p-14F) return std::nearbyint(value * 0x1p24F) * 0x1p-24F;
  const float rounded = drop_bits(value, 13);
  return std::abs(rounded) > 65504 ? std::copysign(std::numeric_limits<float>::infinity(), value)
                                   : rounded;
}

}  // namespace dxrun
