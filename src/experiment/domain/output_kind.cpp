#include "experiment/domain/output_kind.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "data/input_format.hpp"

namespace dxrun {
namespace {

std::string key_of_values(const Model& model) {
  return model.graph.output().size == 1 ? "value" : "values";
}

// For a model that is known to give classes.
std::string key_of_classes(const Model& model, const OutputSample& sample) {
  if (!model.layers.empty()) return "logits";  // or they would end in a softmax
  const bool single = model.graph.output().size == 1;
  return model.signs.sigmoid || sample.sums_to_one() || (single && sample.within_unit_interval())
             ? "probabilities"
             : "logits";
}

OutputDecision by_its_file(const Model& model, const InputSpace& space) {
  const auto& signs = model.signs;
  if (space.format && space.format->regression)
    return {key_of_values(model), "the labels are values"};
  if (signs.softmax) return {"probabilities", "it ends in a softmax"};
  // Boosted trees give a classifier's logits through the regressor's operator.
  const bool called_logits = signs.named_logits && model.graph.output().size > 1;
  if (signs.regressor && !called_logits)
    return {key_of_values(model), "it ends as a regressor does"};
  if (signs.named_embedding) return {"embedding", "its output is named as an embedding is"};
  if (signs.trained_here) return {"logits", "it is trained on the labels"};
  if (signs.sigmoid && model.graph.output().size == 1)
    return {"probabilities", "it ends in one sigmoid"};
  return {};
}

OutputDecision by_the_labels(const Model& model, const InputSpace& space,
                             const OutputSample& sample) {
  constexpr double kStandardErrors = 3;
  if (sample.truths.empty()) return {};
  const auto size = model.graph.output().size;
  const auto beaten = [&](const std::string& key) -> OutputDecision {
    const Scorecard card{sample, output_form(key)};
    if (!card.beats_chance(kStandardErrors)) return {};
    return {key, fmt::format("on {} inputs, it is {:.0f}% right as that", card.size(),
                             100 * card.accuracy())};
  };
  const auto classes = std::max<std::size_t>(size, 2);
  if (sample.has_class_indices(classes)) {
    const auto key = key_of_classes(model, sample);
    if (auto decision = beaten(key); !decision.key.empty()) return decision;
    if (space.classes && space.classes->size() == classes && !model.signs.sigmoid)
      return {key, fmt::format("each input is labelled with one of {} named classes", classes)};
  }
  if (size > 1 || space.classes) return {};
  if (std::ranges::any_of(sample.truths, [](double truth) { return truth != std::floor(truth); }))
    return {"value", "the labels are not whole numbers"};
  return beaten("value");
}

}  // namespace

OutputDecision decide_output(const Model& model, const InputSpace& space,
                             const std::function<const OutputSample&()>& sample) {
  const auto [kind, size] = model.graph.output();
  if (model.output_key == "tags" && !model.signs.sigmoid && model.layers.empty() &&
      sample().within_unit_interval())
    return {"tag_probabilities", "its values all lie between 0 and 1"};
  if (kind != OutputKind::kUnknown) return {};
  if (auto decision = by_its_file(model, space); !decision.key.empty()) return decision;
  if (model.layers.empty() && sample().sums_to_one()) {
    return {"probabilities",
            fmt::format("on {} inputs, its outputs are never negative and sum to 1",
                        sample().scores.size())};
  }
  // Several sigmoids may be tags, whatever the file calls them.
  if (model.signs.has_label && !model.signs.sigmoid)
    return {key_of_classes(model, sample()), "its file gives a label too"};
  if (model.signs.named_logits && size > 1 && !model.signs.sigmoid)
    return {"logits", "its output is named logits"};
  return by_the_labels(model, space, sample());
}

void decide_outputs(std::span<ModelEntry* const> entries, const InputSpace& space,
                    const std::function<const Dataset*()>& inputs, OutputKind of_others) {
  std::map<const ModelEntry*, OutputSample> samples;
  const auto sample_of = [&](const ModelEntry* entry) -> const OutputSample& {
    if (samples.contains(entry)) return samples[entry];
    // A model that cannot run gives no evidence, and says why when it is searched.
    if (const auto* data = inputs())
      Problems{}.attempt([&] { samples[entry] = {entry->model, *data}; });
    return samples[entry];
  };
  const auto decide = [&](ModelEntry* entry, const OutputDecision& decision) {
    if (decision.key.empty()) return;
    entry->set_output(decision.key);
    entry->model.output_evidence = decision.evidence;
  };
  const auto decide_alone = [&](ModelEntry* entry) {
    decide(entry, decide_output(entry->model, space, [&]() -> auto& { return sample_of(entry); }));
  };
  std::ranges::for_each(entries, decide_alone);
  OutputSpec others{of_others};
  for (const auto* entry : entries) {
    if (others.kind == OutputKind::kUnknown) others = entry->model.graph.output();
  }
  for (auto* entry : entries) {
    const auto& model = entry->model;
    if (others.kind == OutputKind::kUnknown || model.graph.output().kind != OutputKind::kUnknown)
      continue;
    const auto key = others.has_classes()                 ? key_of_classes(model, sample_of(entry))
                     : others.kind == OutputKind::kValues ? key_of_values(model)
                                                          : others.name();
    decide(entry, {key, fmt::format("it is compared with a model that gives {}", others.name())});
    decide_alone(entry);
  }
}

void require_true_logits(const Model& model, const Dataset& data) {
  const auto& graph = model.graph;
  if (model.output_key != "logits" || !model.layers.empty()) return;
  // That spares a pass to most models, which end in a dense layer.
  auto last = graph.last();
  while (graph[last].is_view()) last = graph[last].input();
  if (graph[last].is_weighted()) return;
  if (!OutputSample{model, data, sample_rows(data, {}, /*multiply_adds=*/0)}.sums_to_one()) return;
  throw InputError{
      R"(the outputs of {} sum to 1, so they are no logits; write output = "probabilities")",
      model.name};
}

std::string output_is_required(const Model& model) {
  const auto size = model.graph.output().size;
  return fmt::format(
      R"(nothing shows what the output of {}, of size {}, is. Set output to "{}" for rival classes, )"
      R"("tags" for independent labels, "values" for a regression, or "embedding")",
      model.name, size, model.signs.sigmoid ? "probabilities" : "logits");
}

}  // namespace dxrun
