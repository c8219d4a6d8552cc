#pragma once

#include <cstdint>

namespace dxrun {

// What a node does to each element, to each pair of elements, or along the axes that it reduces.
// The numbers are hashed, so new ones go at the end.
enum class Function : std::uint8_t {
  kIdentity,
  kAbs,
  kAtan,  // alpha * atan(x)
  kCeil,
  kClip,  // to [alpha, beta]
  kElu,   // beta * (x, or below 0 alpha * (exp(x) - 1))
  kErf,
  kExp,
  kFloor,
  kGelu,
  kGeluTanh,
  kHardSigmoid,  // alpha * x + beta, clipped to [0, 1]
  kHardSwish,
  kIsNan,
  kLeakyRelu,  // with slope alpha below 0
  kLog,
  kRaise,  // to the power alpha
  kSigmoid,
  kSoftplus,
  kTanh,

  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kMaximum,
  kMinimum,
  kEqual,  // comparisons give 0 or 1
  kLess,
  kMean,  // only reduces

  // These two take one value. Gradients pass straight through them, as in quantised training.
  kSign,
  kRound  // with ties to even
};

// `alpha` and `beta` are the function's parameters, under ONNX's names.
struct Unary {
  Function function = Function::kIdentity;
  float alpha = 0;
  float beta = 0;

  // The bounds of a kClip.
  float low() const { return alpha; }
  float high() const { return beta; }

  double operator()(double x) const;
  double derivative(double x) const;
};

double combine(Function function, double a, double b);

enum class Precision : std::uint8_t { kFp32, kFp16, kBf16 };

// To the nearest number of that format, ties to even, and to infinity past its largest.
float round_to(Precision precision, float value);

}  // namespace dxrun
