#include "model/text/tokenizer.hpp"

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/sha256.hpp"

namespace dxrun {

Tokenizer::Tokenizer(const fs::path& path) : path_{path} {
  constexpr std::size_t kMostBytes = 200'000'000;
  const auto bytes = read_file(path, kMostBytes);
  sha256_ = sha256_of(bytes);
  object_ = PythonObject::worker().make("tokenizer", {path.string(), bytes});
  const auto facts = object_->call_for_parts("describe", {});
  const auto numbers = from_bytes<std::int64_t>(facts.at(0));
  vocabulary_ = numbers.at(0);
  if (numbers.size() > 1) padding_id_ = numbers[1];
  unknown_token_ = facts.at(1);
}

Tokens Tokenizer::encode(const std::string& text, std::int64_t most) const {
  if (last_asked_.second != most || last_asked_.first != text) {
    auto parts = to_vector(object_->call_for_parts("encode", {text, std::to_string(most)}),
                           from_bytes<std::int64_t>);
    last_tokens_ = {parts.at(0), parts.at(1), parts.at(2), parts.at(3)};
    last_asked_ = {text, most};
  }
  return last_tokens_;
}

std::vector<Dims> Tokenizer::pieces(const std::vector<std::string_view>& parts) const {
  return to_vector(object_->call_for_parts("pieces", parts), from_bytes<std::int64_t>);
}

Dims Tokenizer::lengths(const std::vector<std::string_view>& texts) const {
  return from_bytes<std::int64_t>(object_->call_for_parts("lengths", texts).at(0));
}

std::optional<fs::path> tokenizer_beside(const fs::path& model) {
  const auto folder = in_real_folder(model).parent_path();
  if (is_present(folder / "tokenizer.json")) return "tokenizer.json";
  if (folder.filename() == "onnx" && is_present(folder.parent_path() / "tokenizer.json"))
    return "../tokenizer.json";
  return std::nullopt;
}

std::shared_ptr<const Tokenizer> tokenizer_of(const fs::path& model) {
  const auto beside = tokenizer_beside(model);
  if (!beside) return nullptr;
  return std::make_shared<const Tokenizer>(
      (in_real_folder(model).parent_path() / *beside).lexically_normal());
}

}  // namespace dxrun
