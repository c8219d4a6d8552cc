#include "study/gate/limits.hpp"

namespace dxrun {
namespace {

struct Limit {
  std::string key;
  double usual;
  std::vector<OutputKind> kinds;  // all, where it is empty
  std::string_view help;

  bool applies_to(OutputSpec output) const { return kinds.empty() || contains(kinds, output.kind); }
};

std::vector<Limit> all_limits() {
  using enum OutputKind;
  return {
      {"accuracy_loss", 2, {kClasses}, "points of accuracy that may be lost"},
      {"regressions", 3, {kClasses}, "percent that only the candidate may get wrong"},
      {"disagreement", 5, {kClasses, kTags}, "percent that may get another class or other tags"},
      {"one_class", 25, {kClasses, kTags}, "percent of any one class or tag that may change"},
      {"probabilities", 5, {kClasses, kTags}, "points that probabilities may move, on average"},
      {"logits", 10, {kClasses, kTags}, "percent of their scale that logits may move, on average"},
      {"values", 5, {kValues}, "percent of their deviation that values may move, on average"},
      {"error_increase", 10, {kValues}, "percent by which the error against the labels may grow"},
      {"direction", 2, {kEmbedding}, "percent by which the mean cosine may fall short of 1"},
      {"length", 5, {kEmbedding}, "percent by which lengths may change, on average"},
      {"neighbours", 5, {kEmbedding}, "percent whose nearest neighbour may be a distant one"},
      {"confident", 1, {}, "percent on which the two may disagree confidently"},
      {"one_group", 10, {}, "percent of any one group of a table's rows that may differ"},
      {"search", 20, {}, "percent on which a search may make them disagree confidently"},
  };
}

}  // namespace

GateLimits::GateLimits(Options& options) {
  for (const auto& limit : all_limits())
    limits_[limit.key] =
        options.number_or("none", limit.key, limit.usual, {0, 100, true}, limit.help);
  corrupted_ =
      options.number("corrupted", 3, {1, 100}, "a factor on these limits, for corrupted inputs");
}

void GateLimits::require_fit(OutputSpec output, Options& study) const {
  for (const auto& limit : all_limits()) {
    if (!limit.applies_to(output) && limits_.at(limit.key).value_or(limit.usual) != limit.usual)
      study.reject("limits", "{} does not apply, since the models give {}", limit.key,
                   output.name());
  }
}

GateLimits GateLimits::for_output(OutputSpec output) const {
  auto kept = *this;
  for (const auto& limit : all_limits()) {
    if (!limit.applies_to(output)) kept.limits_.erase(limit.key);
  }
  return kept;
}

std::optional<double> GateLimits::operator[](const std::string& check) const {
  const auto found = limits_.find(check);
  return found != limits_.end() ? found->second : std::nullopt;
}

std::vector<std::string> GateLimits::turned_off() const {
  std::vector<std::string> keys;
  for (const auto& [key, limit] : limits_) {
    if (!limit) keys.push_back(key);
  }
  return keys;
}

}  // namespace dxrun
