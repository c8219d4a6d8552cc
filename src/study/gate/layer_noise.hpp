// Measures how far each layer of a copy is from the reference's, in ONNX Runtime.
#pragma once

#include "engine/trial.hpp"
#include "parallel/job.hpp"
#include "study/gate/signal_to_noise.hpp"

namespace dxrun {

enum class LayerPlace : std::uint8_t { kInput, kInner, kOutput };
// The coarsest numbers that a layer has in either file.
enum class LayerNumbers : std::uint8_t { kIntegers, kHalves, kSingles };

// Ratios of signal to noise are in dB, and NaN where they do not apply.
struct LayerNoise {
  std::string name;    // in the reference: of its first operator, or else of its tensor
  std::string tensor;  // in the reference
  std::string kind;
  LayerPlace place = LayerPlace::kInner;
  LayerNumbers numbers = LayerNumbers::kSingles;
  std::vector<std::size_t> inputs;  // the nearest compared layers that lead to it
  bool follows_unpaired = false;    // other layers lie between those and it
  std::string reference_operators;
  std::string copy_operators;
  bool has_other_operators = false;  // than folding explains
  std::string node;                  // its name to a quantiser; empty if it has none
  std::vector<std::string> readers;  // the same of the copy's layers that read it

  double snr = kNoValue;
  double not_finite = 0;  // percent of the copy's values
  double gain = kNoValue;
  double snr_after_gain = kNoValue;
  double lowest = kNoValue;  // of the reference's values
  double highest = kNoValue;
  RoundingLoss rounding;
  double weight_snr = kNoValue;
  std::string constant;  // the other stored operand that differs most
  double constant_snr = kNoValue;
};

struct NoiseProfile {
  std::string obstacle;  // why nothing was measured
  std::size_t inputs = 0;
  // Those that could be paired, each after its inputs. The last is the output, which is measured on
  // the copy as it is shipped.
  std::vector<LayerNoise> layers;
  double exposed_snr = kNoValue;       // of the output, while the copy gives its inner tensors too
  double sorted_snr = kNoValue;        // of the output, with each input's values sorted
  std::size_t reference_weighted = 0;  // layers with weights
  std::size_t copy_weighted = 0;
  std::size_t paired_weighted = 0;
  bool has_trees = false;

  // That of the noisiest of a layer's inputs; NaN if it has none.
  double snr_before(const LayerNoise& layer) const;
};

// The trial's models are the reference and the copy. Throws an InputError that completes "since".
NoiseProfile measure_layers(const Trial& trial, std::span<const std::uint32_t> rows,
                            JobInput& root);

}  // namespace dxrun
