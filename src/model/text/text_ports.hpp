// How a text fills a file's inputs.
#pragma once

#include "config/options.hpp"
#include "model/onnx/document.hpp"
#include "model/text/tokenizer.hpp"

namespace dxrun {

// What a model's keys say of that. What is left empty is inferred, and filled in.
struct TextReading {
  std::shared_ptr<const Tokenizer> tokenizer;  // null for a model that takes the text itself
  std::vector<std::string> inputs;             // each one's role
  std::optional<std::int64_t> max_tokens;
  std::string pooling;  // stays empty unless the output has values for each token
  bool is_pooling_assumed = false;

  // All but the tokenizer.
  void read_keys(Options& model);
};

enum class TokenRole : std::uint8_t { kIds, kMask, kSegments, kPositions };
// By TokenRole.
inline constexpr std::array kTokenRoles{"ids", "mask", "segments", "positions"};

struct TextPorts {
  std::shared_ptr<const Tokenizer> tokenizer;
  std::vector<TokenRole> roles;  // by input
  std::int64_t max_tokens = 0;
  bool is_padded = false;  // the file fixes the length, at max_tokens
  std::string pooling;

  // Throws an InputError where the text has none.
  Tokens tokens_of(std::span<const float> input) const;
  // With the padding.
  std::int64_t length(const Tokens& tokens) const {
    return is_padded ? max_tokens : std::ssize(tokens.ids);
  }
  // For each input.
  std::vector<Dims> values_of(const Tokens& tokens) const;
  // The tokens whose mean the pooling takes.
  Dims pooled(std::size_t tokens) const;
};

// Whether all inputs are rows of whole numbers, and their names or an open length show tokens.
bool takes_tokens(const onnx::Document& document);
bool takes_a_string(const onnx::Document& document);

// It leaves max_tokens at 0 where neither the reading nor the file gives it. Throws an InputError.
TextPorts bind_text(const onnx::Document& document, const onnx::Port& output, TextReading& reading);

}  // namespace dxrun
