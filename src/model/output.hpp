#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/ranges.hpp"

namespace dxrun {

// A model of unknown kind can be run and inspected, but not searched.
enum class OutputKind : std::uint8_t { kUnknown, kClasses, kTags, kValues, kEmbedding };

// By OutputKind, as results and messages give them.
inline constexpr std::array kOutputKinds{"unknown", "classes", "tags", "values", "embedding"};

// What a model gives for one input.
struct OutputSpec {
  OutputKind kind = OutputKind::kUnknown;
  std::size_t size = 0;  // of its scores: a logit for each class or tag, or the values

  const char* name() const { return kOutputKinds.at(static_cast<std::size_t>(kind)); }
  bool has_classes() const { return kind == OutputKind::kClasses; }
  bool is_discrete() const { return has_classes() || kind == OutputKind::kTags; }
  // Only a class, or a single value, can be compared with a label.
  bool fits_labels() const { return has_classes() || (kind == OutputKind::kValues && size == 1); }
  // How many numbers an answer has: the class, a 0 or 1 for each tag, or the values.
  std::size_t answer_size() const { return has_classes() ? 1 : size; }
  bool operator==(const OutputSpec&) const = default;
};

// A word that the key `output` takes.
struct OutputForm {
  std::string_view key;
  OutputKind kind;
  bool probabilities = false;  // the model gives those, and dxrun takes them back to logits
};

inline constexpr std::array<OutputForm, 8> kOutputForms{{
    {"auto", OutputKind::kUnknown},
    {"logits", OutputKind::kClasses},
    {"probabilities", OutputKind::kClasses, true},
    {"tags", OutputKind::kTags},
    {"tag_probabilities", OutputKind::kTags, true},
    {"value", OutputKind::kValues},
    {"values", OutputKind::kValues},
    {"embedding", OutputKind::kEmbedding},
}};

inline OutputForm output_form(std::string_view key) {
  const auto* found = std::ranges::find(kOutputForms, key, &OutputForm::key);
  return found != kOutputForms.end() ? *found : kOutputForms.front();
}

inline std::vector<std::string> output_keys() {
  return to_vector(kOutputForms, [](const OutputForm& form) { return std::string{form.key}; });
}

// What a model's file or layers show of its output. experiment/domain/output_kind.cpp weighs them.
struct OutputSigns {
  bool softmax = false;  // over all of it, or it sums to 1 on made-up inputs
  bool sigmoid = false;  // on each of its values
  bool named_logits = false;
  bool named_embedding = false;
  bool has_label = false;     // a label output, or stored class names
  bool regressor = false;     // a regressor's operator gives it, or a layer of one unit
  bool trained_here = false;  // on labels
};

}  // namespace dxrun
