#include "model/text/text_ports.hpp"

#include <set>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "data/words.hpp"
#include "input/texts.hpp"
#include "model/onnx/tensors.hpp"

namespace dxrun {
namespace {

// It is empty where the name does not tell.
std::string role_by_name(const onnx::Port& port) {
  const auto name = lower_case(port.name);
  if (matches_any({"*pad*"}, name)) return "";  // PyTorch's masks of padding are inverted
  if (matches_any({"*mask*"}, name)) return "mask";
  if (matches_any({"*type*", "*segment*"}, name)) return "segments";
  if (matches_any({"*position*"}, name)) return "positions";
  return matches_any({"*ids*", "*token*"}, name) ? "ids" : "";
}

bool holds_ids(const onnx::Port& port) { return onnx::is_wide(port.type) && port.dims.size() == 2; }

std::vector<TokenRole> roles_of(const onnx::Document& document, std::vector<std::string>& names) {
  const auto& ports = document.inputs;
  if (names.empty())
    names = ports.size() == 1 ? std::vector<std::string>{"ids"} : to_vector(ports, role_by_name);
  const auto roles = to_vector(names, [](const std::string& name) {
    return static_cast<TokenRole>(std::ranges::find(kTokenRoles, name) - kTokenRoles.begin());
  });
  const std::set distinct(roles.begin(), roles.end());
  if (roles.size() != ports.size() || distinct.size() < roles.size() ||
      !distinct.contains(TokenRole::kIds) || *distinct.rbegin() > TokenRole::kPositions) {
    throw InputError{
        R"(has the inputs {}; say what each is, as in inputs = ["ids", "mask", "segments"])",
        join(to_vector(ports, &onnx::Port::name), ", ")};
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const bool fits = roles[i] == TokenRole::kMask
                          ? ports[i].dims.size() == 2 && onnx::is_known(ports[i].type)
                          : holds_ids(ports[i]);
    if (!fits) {
      throw InputError{"takes no text: its input {} is not [batch, tokens] of whole numbers",
                       ports[i].name};
    }
  }
  return roles;
}

}  // namespace

void TextReading::read_keys(Options& model) {
  constexpr Range kLengths{1, 1 << 15};
  if (model.given("inputs")) inputs = model.texts("inputs", {}, "the role of each");
  if (model.given("max_tokens"))
    max_tokens = model.integer("max_tokens", {}, kLengths, "where a text is cut");
  if (model.given("pooling"))
    pooling = model.choice("pooling", "mean", {"mean", "first", "last"}, "of the tokens' vectors");
}

Tokens TextPorts::tokens_of(std::span<const float> input) const {
  const auto text = held_text(input);
  auto tokens = tokenizer->encode(text, max_tokens);
  if (tokens.ids.empty())
    throw InputError{"its tokenizer makes no token of the text {}; leave that out", shown(text)};
  return tokens;
}

std::vector<Dims> TextPorts::values_of(const Tokens& tokens) const {
  const auto count = length(tokens);
  return to_vector(roles, [&](TokenRole role) {
    if (role == TokenRole::kPositions) return onnx::counting(count);
    auto values = role == TokenRole::kIds    ? tokens.ids
                  : role == TokenRole::kMask ? Dims(tokens.ids.size(), 1)
                                             : tokens.segments;
    values.resize(count, role == TokenRole::kIds ? tokenizer->padding_id().value_or(0) : 0);
    return values;
  });
}

Dims TextPorts::pooled(std::size_t tokens) const {
  const auto count = static_cast<std::int64_t>(tokens);
  return pooling == "mean" ? onnx::counting(count) : Dims{pooling == "first" ? 0 : count - 1};
}

bool takes_tokens(const onnx::Document& document) {
  const auto& ports = document.inputs;
  const auto shows_tokens = [](const onnx::Port& port) {
    return holds_ids(port) && port.dims[1] != 1 &&
           (port.dims[1] == 0 || matches_any({"input_ids", "*token*"}, lower_case(port.name)));
  };
  return std::ranges::any_of(ports, shows_tokens) &&
         std::ranges::all_of(ports, [](const onnx::Port& port) {
           return holds_ids(port) || role_by_name(port) == "mask";
         });
}

bool takes_a_string(const onnx::Document& document) {
  return document.inputs.size() == 1 && document.inputs.front().type == onnx::Type::kText &&
         std::ranges::all_of(document.inputs.front().dims, [](auto extent) { return extent < 2; });
}

TextPorts bind_text(const onnx::Document& document, const onnx::Port& output,
                    TextReading& reading) {
  if (takes_a_string(document)) return {};
  TextPorts ports{reading.tokenizer, roles_of(document, reading.inputs),
                  reading.max_tokens.value_or(0)};
  if (!ports.tokenizer) {
    throw InputError{
        "takes tokens, and no tokenizer.json lies beside it; put it there, or name it in the key "
        "tokenizer. In transformers, tokenizer.save_pretrained(FOLDER) writes one"};
  }
  const auto fixed =
      std::ranges::max(document.inputs, {}, [](const auto& port) { return port.dims[1]; }).dims[1];
  if (fixed > 0) {
    if (reading.max_tokens.value_or(fixed) != fixed)
      throw InputError{"always takes {} tokens, so max_tokens must be that", fixed};
    if (!contains(ports.roles, TokenRole::kMask) && !ports.tokenizer->padding_id())
      throw InputError{"always takes {} tokens, and has neither a mask nor a padding token", fixed};
    ports.max_tokens = fixed;
    ports.is_padded = true;
  }
  const bool by_token = output.dims.size() == 3 && output.dims[1] == fixed;
  if (!by_token && !reading.pooling.empty())
    throw InputError{"gives one {} for the whole text, so there is no pooling to do", output.name};
  // Any pooling will do to inspect the model. A search is refused until one is given.
  if (by_token && reading.pooling.empty()) {
    reading.pooling = "mean";
    reading.is_pooling_assumed = true;
  }
  ports.pooling = reading.pooling;
  return ports;
}

}  // namespace dxrun
