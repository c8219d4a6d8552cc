#pragma once

#include <map>
#include <optional>

#include "base/files.hpp"
#include "config/python_object.hpp"
#include "model/node.hpp"

namespace dxrun {

// A text as one model reads it.
struct Tokens {
  Dims ids;
  Dims segments;
  // The bytes of the text that each stands for. A special token has none.
  Dims begins;
  Dims ends;
};

// A tokenizer.json, which Hugging Face's library runs in python/dxrun/worker/tokenizing.py. The
// file's own truncation and padding are left aside. Everything throws an InputError.
class Tokenizer {
 public:
  explicit Tokenizer(const fs::path& path);

  const fs::path& path() const { return path_; }
  const std::string& sha256() const { return sha256_; }
  // One more than the largest id.
  std::int64_t vocabulary() const { return vocabulary_; }
  std::optional<std::int64_t> padding_id() const { return padding_id_; }
  const std::string& unknown_token() const { return unknown_token_; }

  // With the special tokens, of which none is lost where the text is cut to `most` tokens.
  Tokens encode(const std::string& text, std::int64_t most) const;
  // The ids of each part of a text, with no special tokens.
  std::vector<Dims> pieces(const std::vector<std::string_view>& parts) const;
  // The tokens that each text would have, uncut.
  Dims lengths(const std::vector<std::string_view>& texts) const;

 private:
  fs::path path_;
  std::shared_ptr<const PythonObject> object_;
  std::string sha256_;
  std::int64_t vocabulary_ = 0;
  std::optional<std::int64_t> padding_id_;
  std::string unknown_token_;
  // A pass, its gradient and the search each ask about the same text.
  mutable std::pair<std::string, std::int64_t> last_asked_{"", -1};
  mutable Tokens last_tokens_;
};

// Where Hugging Face keeps a model's tokenizer.json: beside it, or above its folder `onnx`. The
// path starts at the model's folder.
std::optional<fs::path> tokenizer_beside(const fs::path& model);
// That tokenizer, or null.
std::shared_ptr<const Tokenizer> tokenizer_of(const fs::path& model);

}  // namespace dxrun
