#include "study/gate/layer_diagnosis.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/ranges.hpp"

namespace dxrun {
namespace {

// All are in dB, where 6 is a factor of two in the size of the noise, or one bit.
constexpr double kOneBit = 6;
constexpr double kSharpLoss = 15;
constexpr double kRecovery = 20;

using Sentences = std::vector<std::string>;

// What the rounding of a sound layer leaves at least. 8 bits give about 40 dB, less where a few
// large values set the range; half precision gives about 65, and single precision about 130.
double sound_snr(LayerNumbers numbers) {
  if (numbers == LayerNumbers::kIntegers) return 30;
  return numbers == LayerNumbers::kHalves ? 50 : 80;
}

// Values that are not finite, or that differ in number, are as far off as can be.
double snr_or_lowest(double snr) { return std::isnan(snr) ? -kHighestSnr : snr; }

bool is_damaged(double snr_of_stored, const LayerNoise& layer) {
  return snr_of_stored < sound_snr(layer.numbers) - kSharpLoss;
}

double rounding_loss(const LayerNoise& layer) {
  return std::fmax(sound_snr(layer.numbers) - layer.rounding.snr, 0);
}

// Weights may be rescaled without harm, so they count only as far as the layer's result suffers.
double weight_loss(const LayerNoise& layer) {
  if (std::isnan(layer.weight_snr)) return 0;
  return sound_snr(layer.numbers) - std::max(layer.weight_snr, snr_or_lowest(layer.snr));
}

bool has_wrong_range(const LayerNoise& layer) {
  return rounding_loss(layer) >= kOneBit && weight_loss(layer) < kOneBit;
}

std::string snr_text(double snr) {
  return std::isnan(snr) ? "not finite" : fmt::format("{:.1f} dB", snr);
}

std::string place_text(const LayerNoise& layer) {
  if (layer.place == LayerPlace::kInner) return fmt::format("layer {:?}", layer.name);
  return fmt::format("its {} {:?}", layer.place == LayerPlace::kInput ? "input" : "output",
                     layer.tensor);
}

// A tensor stays quantised for as long as a quantised node makes or reads it.
std::string exclusion_text(const LayerNoise& layer, bool with_readers) {
  std::vector<std::string> nodes;
  if (!layer.node.empty()) nodes.push_back(layer.node);
  for (const auto& reader : layer.readers) {
    if (with_readers && !contains(nodes, reader)) nodes.push_back(reader);
  }
  if (nodes.empty()) return "give the model's nodes names, and list this one in nodes_to_exclude";
  return fmt::format("leave it in floating point with nodes_to_exclude={}", nodes);
}

std::string range_cause(const LayerNoise& layer) {
  const auto& [snr, clipped, is_mostly_clipping, low, high, step] = layer.rounding;
  const auto ranges = fmt::format(
      "the copy quantises it from {:.3g} to {:.3g}, and the reference's values lie from {:.3g} to "
      "{:.3g}",
      low, high, layer.lowest, layer.highest);
  if (is_mostly_clipping) {
    return fmt::format(
        "Its range is too narrow, and clips {:.2g}% of the values: {}. That alone leaves {}. "
        "Calibrate on inputs like these, with the same preprocessing, or {}.",
        clipped, ranges, snr_text(snr), exclusion_text(layer, true));
  }
  return fmt::format(
      "Its steps of {:.3g} are too coarse: {}. That alone leaves {}. Calibrate on inputs like "
      "these, with the same preprocessing and without outliers (CalibrationMethod.Percentile), or "
      "{}.",
      step, ranges, snr_text(snr), exclusion_text(layer, true));
}

std::string overflow_cause(const LayerNoise& layer) {
  constexpr double kLargestHalf = 65504;
  const auto found = fmt::format(
      "{:.3g}% of the copy's values there are infinite or NaN, and the reference's lie from {:.3g} "
      "to {:.3g}.",
      layer.not_finite, layer.lowest, layer.highest);
  if (layer.numbers != LayerNumbers::kHalves)
    return found + " Look for such values in its weights, and for a division by zero.";
  if (layer.place == LayerPlace::kInput)
    return found + " fp16 overflows past 65,504: scale the input down before it is cast.";
  return found + fmt::format(
                     " fp16 overflows past 65,504{}: keep the layer in fp32 with "
                     "node_block_list={}, and so those behind it whose values are as large.",
                     std::max(-layer.lowest, layer.highest) > kLargestHalf
                         ? ""
                         : ", also in weights and sums",
                     std::vector{layer.name});
}

class LayerDiagnosis {
 public:
  LayerDiagnosis(const NoiseProfile& profile, std::string copy)
      : profile_{profile}, layers_{profile.layers}, copy_{std::move(copy)}, losses_{losses()} {}

  LayerComparison diagnosis() const {
    const auto culprit = find_culprit();
    // The inputs can be compared even where the layers cannot.
    const bool at_input = culprit && layers_[*culprit].place == LayerPlace::kInput;
    if (const auto reason = why_incomparable(); !reason.empty() && !at_input)
      return no_layer(fmt::format("No layer of {} can be named, since {}.", copy_, reason));
    // A wrong range is a fault of the file, even if only a fused kernel suffers much from it.
    if (vanishes_when_exposed() && !(culprit && has_wrong_range(layers_[*culprit]))) {
      return no_layer(fmt::format(
          "No layer of {} can be named, since the fault goes away when ONNX Runtime is asked for "
          "the inner tensors: the output's signal to noise is then {}, against {} as shipped. So "
          "it lies in the kernels that ONNX Runtime fuses the layers into.{}",
          copy_, snr_text(profile_.exposed_snr), snr_text(output().snr),
          has_integers() ? " Those for int8 can overflow on a CPU without VNNI: quantise with "
                           "reduce_range=True."
                         : ""));
    }
    if (!culprit) return no_layer(without_culprit());
    Sentences sentences{finding(layers_[*culprit]), cause(layers_[*culprit])};
    if (const auto others = others_than(*culprit); !others.empty()) sentences.push_back(others);
    if (std::abs(trusted(profile_.exposed_snr) - trusted(output().snr)) > kSharpLoss) {
      sentences.push_back(fmt::format(
          "That may not be all that the gate sees: as shipped, ONNX Runtime computes the copy in "
          "another way, and its output's ratio is {}, against {} with the inner tensors read.",
          snr_text(output().snr), snr_text(profile_.exposed_snr)));
    }
    return {.sentences = sentences, .at_fault = culprit};
  }

 private:
  static LayerComparison no_layer(const std::string& reason) { return {.sentences = {reason}}; }
  const LayerNoise& output() const { return layers_.back(); }
  bool has_integers() const {
    return contains(layers_, LayerNumbers::kIntegers, &LayerNoise::numbers);
  }
  double sound_for_all() const {
    return sound_snr(std::ranges::min(to_vector(layers_, &LayerNoise::numbers)));
  }
  // Above what is sound, two runs may differ by any amount.
  double trusted(double snr) const { return std::min(snr_or_lowest(snr), sound_for_all()); }
  // The last loss is left out, since it is that of the output as shipped.
  bool vanishes_when_exposed() const {
    return trusted(profile_.exposed_snr) > snr_or_lowest(output().snr) + kOneBit &&
           std::all_of(losses_.begin(), losses_.end() - 1,
                       [](double loss) { return loss < kSharpLoss; });
  }

  // How far a layer falls below what a sound one would give on its inputs. That may double their
  // noise, and an exponential turns an error that is small beside its input into a large one.
  double drop_at(const LayerNoise& layer) const {
    constexpr std::string_view kExponentials[] = {"Exp", "Sigmoid", "Softmax"};
    const bool is_exponential =
        layer.place == LayerPlace::kInner && contains(kExponentials, layer.kind);
    double expected = sound_snr(layer.numbers);
    for (const auto input : layer.inputs) {
      expected = std::min(
          expected, snr_or_lowest(layers_[input].snr) - (is_exponential ? kRecovery : kOneBit));
    }
    return expected - snr_or_lowest(layer.snr);
  }

  // The noise that each layer introduces. It is 0 where every path from the layer to the output
  // recovers, as from a mask that one file fills with another huge number.
  std::vector<double> losses() const {
    std::vector<double> losses(layers_.size());
    std::vector<double> recovered(layers_.size(), kHighestSnr);
    recovered.back() = -kHighestSnr;
    for (auto i = layers_.size(); i-- > 0;) {
      const auto& layer = layers_[i];
      const double snr = snr_or_lowest(layer.snr);
      const double own = std::fmin(snr, layer.rounding.snr);
      if (recovered[i] < std::max(own + kRecovery, sound_snr(LayerNumbers::kIntegers)))
        losses[i] = std::max({losses[i], drop_at(layer), rounding_loss(layer), weight_loss(layer)});
      for (const auto input : layer.inputs) {
        const double reached = layer.place == LayerPlace::kOutput ? -kHighestSnr : snr;
        recovered[input] = std::min(recovered[input], std::max(recovered[i], reached));
        // An integer bias takes the scale of its layer's input, so a wrong scale does most harm
        // there.
        if (has_wrong_range(layers_[input]) && weight_loss(layer) < kOneBit)
          losses[input] = std::max(losses[input], drop_at(layer));
      }
    }
    return losses;
  }

  // The first layer whose loss is sharp, or else the first that has at least half the noise of the
  // worst.
  std::optional<std::size_t> find_culprit() const {
    const double least = std::clamp(std::ranges::max(losses_) - (kOneBit / 2), kOneBit, kSharpLoss);
    const auto found = std::ranges::find_if(losses_, [&](double loss) { return loss >= least; });
    if (found == losses_.end()) return {};
    return found - losses_.begin();
  }

  std::string why_incomparable() const {
    if (profile_.has_trees) return "a tree ensemble has no layers";
    const auto most = std::max(profile_.reference_weighted, profile_.copy_weighted);
    if (2 * profile_.paired_weighted < most ||
        !contains(layers_, LayerPlace::kInner, &LayerNoise::place)) {
      return fmt::format(
          "the two files are built differently: of the reference's {} layers with weights and the "
          "copy's {}, {} could be paired by name or by structure",
          profile_.reference_weighted, profile_.copy_weighted, profile_.paired_weighted);
    }
    const auto compared = std::ranges::count_if(
        layers_, [](const LayerNoise& layer) { return !std::isnan(layer.weight_snr); });
    const auto damaged = std::ranges::count_if(
        layers_, [](const LayerNoise& layer) { return is_damaged(layer.weight_snr, layer); });
    if (damaged < 2 || 2 * damaged <= compared) return "";
    return fmt::format(
        "its weights differ from the reference's in {} of the {} layers in which they could be "
        "compared. It was trained apart or further, or made from another checkpoint{}",
        damaged, compared, has_integers() ? ", or its weights have too few bits" : "");
  }

  std::string without_culprit() const {
    if (output().snr >= sound_for_all()) {
      return fmt::format(
          "No layer of {} stands out: on the {} inputs whose layers were compared, its output has "
          "a signal to noise of {}, which its rounding explains.",
          copy_, profile_.inputs, snr_text(output().snr));
    }
    const auto& first = *std::ranges::find(layers_, LayerPlace::kInner, &LayerNoise::place);
    return fmt::format(
        "No single layer of {} is at fault: on {} inputs, signal to noise falls gradually, from {} "
        "at {} to {} at the output.{}",
        copy_, profile_.inputs, snr_text(first.snr), place_text(first), snr_text(output().snr),
        has_integers() ? " Try per_channel=True, more inputs to calibrate on, or 16-bit "
                         "activations (QuantType.QInt16)."
                       : "");
  }

  std::string finding(const LayerNoise& layer) const {
    const bool is_inner = layer.place == LayerPlace::kInner;
    const double before = profile_.snr_before(layer);
    return fmt::format(
        "{} {} at {}{}{}: on {} inputs, signal to noise is {} there{}.", copy_,
        layer.place == LayerPlace::kOutput ? "parts from the reference only"
                                           : "first parts from the reference",
        place_text(layer), is_inner ? fmt::format(" (tensor {:?})", layer.tensor) : "",
        is_inner && layer.follows_unpaired ? ", or just before it, where layers could not be paired"
                                           : "",
        profile_.inputs, snr_text(layer.snr),
        std::isnan(before)     ? ""
        : before < kHighestSnr ? ", against " + snr_text(before) + " before it"
                               : ", and the two are equal before it");
  }

  std::string cause(const LayerNoise& layer) const {
    const bool has_integers = layer.numbers == LayerNumbers::kIntegers;
    const double restored = std::min(snr_or_lowest(layer.snr) + kSharpLoss, kHighestSnr);
    if (layer.not_finite > 0) return overflow_cause(layer);
    if (output().snr < kRecovery && profile_.sorted_snr > output().snr + kSharpLoss &&
        (&layer == &output() || &layer == &layers_[layers_.size() - 2])) {
      return "It gives the reference's values in another order. Check the order of the classes.";
    }
    // The range was calibrated for the copy's own weights, so wrong ones make it look wrong too.
    if (layer.weight_snr < std::fmin(restored, layer.rounding.snr + kOneBit) &&
        weight_loss(layer) >= kOneBit) {
      return fmt::format(
          "Its weights differ from the reference's, at {}. Check that both come from one "
          "checkpoint, with their channels in one order{}.",
          snr_text(layer.weight_snr),
          has_integers ? "; then quantise with per_channel=True, or " + exclusion_text(layer, false)
                       : "");
    }
    if (is_damaged(layer.constant_snr, layer)) {
      return fmt::format(
          "Its constant {:?} differs from the reference's, at {}. Check that both come from one "
          "checkpoint.",
          layer.constant, snr_text(layer.constant_snr));
    }
    if (rounding_loss(layer) > std::max(drop_at(layer) - kOneBit, 0.0)) return range_cause(layer);
    return other_cause(layer, layer.snr_after_gain > std::max(restored, kRecovery));
  }

  static std::string other_cause(const LayerNoise& layer, bool is_multiple) {
    Sentences parts;
    if (is_multiple)
      parts.push_back(fmt::format("Its values are {:.3g} times the reference's.", layer.gain));
    if (layer.has_other_operators) {
      const auto listed = [](const std::string& types) {
        return types.empty() ? "nothing" : types;
      };
      parts.push_back(fmt::format("The reference computes {} there, and the copy {}.",
                                  listed(layer.reference_operators), listed(layer.copy_operators)));
    }
    if (layer.place == LayerPlace::kInput) {
      parts.emplace_back("Give both the same preprocessing, outside their files and inside.");
    } else if (layer.place == LayerPlace::kOutput) {
      parts.emplace_back("Export both with the same last operators.");
    } else if (layer.numbers == LayerNumbers::kIntegers && !layer.has_other_operators) {
      parts.push_back(fmt::format(
          "Check its bias and its scales. If they are right, its input has outliers that 8 bits "
          "cannot hold beside the rest, or its int8 kernel overflows, as on a CPU without VNNI: "
          "quantise with reduce_range=True, or {}.",
          exclusion_text(layer, false)));
    } else {
      parts.emplace_back("Compare its operators, attributes and constants in the two files.");
    }
    return fmt::format("{}", fmt::join(parts, " "));
  }

  // Only a layer's own range and weights can be judged behind a fault, and not even its range if
  // that was calibrated with the fault in place.
  std::string others_than(std::size_t culprit) const {
    constexpr std::size_t kMostNamed = 3;
    const bool judges_ranges = has_wrong_range(layers_[culprit]);
    std::vector<std::string> names;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const auto& layer = layers_[i];
      if (i != culprit && ((judges_ranges && rounding_loss(layer) >= kSharpLoss) ||
                           is_damaged(layer.weight_snr, layer)))
        names.push_back(layer.name);
    }
    if (names.empty()) return "";
    const auto count = names.size();
    names.resize(std::min(count, kMostNamed));
    return fmt::format("The range or the weights are also far off at {:?}{}; see gate_layers.",
                       fmt::join(names, ", "),
                       count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "");
  }

  const NoiseProfile& profile_;
  const std::vector<LayerNoise>& layers_;
  std::string copy_;
  std::vector<double> losses_;  // by layer
};

}  // namespace

LayerComparison diagnose_layers(const NoiseProfile& profile, const std::string& copy) {
  return LayerDiagnosis{profile, copy}.diagnosis();
}

}  // namespace dxrun
