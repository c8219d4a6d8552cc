#include "study/criteria/controls.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "coverage/confidence.hpp"
#include "engine/measuring/observing_evaluator.hpp"
#include "search/observe.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"

namespace dxrun {

CriterionSetup control(Value options) {
  Problems problems;
  Options read{std::move(options), "", problems};
  CriterionSetup setup{criteria().make(read, std::nullopt, Value{}, Layouts{})};
  problems.throw_if_any();
  return setup;
}

std::vector<Measure> with_controls(std::vector<Measure> measures,
                                   const std::vector<std::string>& names) {
  for (const auto& name : names) {
    if (contains(measures, name, &Measure::label)) continue;
    measures.push_back({name, control(toml_table({{"name", name}}))});
    // All layers of a large model would not fit into the cache of observations.
    measures.back().setup.neurons.layers = {{"logits"}};
  }
  return measures;
}

std::vector<std::size_t> read_choices(Options& study, const std::string& key,
                                      const std::vector<std::string>& choices,
                                      const std::vector<std::string>& usual,
                                      std::string_view help) {
  std::vector<std::size_t> chosen;
  for (const auto& name : study.texts(key, usual, help)) {
    const std::size_t index = std::ranges::find(choices, name) - choices.begin();
    if (index == choices.size()) {
      study.reject(key, "has no \"{}\"; {}", name, suggest(name, choices));
    } else if (contains(chosen, index)) {
      study.reject(key, "lists \"{}\" twice", name);
    } else {
      chosen.push_back(index);
    }
  }
  if (chosen.empty()) study.reject(key, "must list one or more of " + join(choices, ", "));
  return chosen;
}

Value seeds_and_usual_measures(const Domain& domain) {
  Value::Array measures{toml_table({{"name", "nc"}, {"threshold", 0.5}, {"label", "nc"}}),
                        toml_table({{"name", "tknc"}, {"label", "tknc"}})};
  for (const std::string name : {"kmnc", "nbc", "snac", "lsc", "dsc", "mdsc"}) {
    if (domain.splits.contains("train"))
      measures.push_back(toml_table({{"name", name}, {"label", name}}));
  }
  if (std::ranges::any_of(domain.models, [](const auto& one) { return one->graph.is_opaque(); }))
    measures.clear();
  const auto none = toml_table({{"name", "none"}}).data;
  return toml_table({{"generator", none}, {"guide", none}, {"measure", measures}});
}

void require_true_controls(const Experiment& experiment, Options& study) {
  const auto are_true = [](const Arm& arm) {
    for (std::size_t i = 0; const auto& measure : arm.measures) {
      const auto name = arm.setting("measure." + std::to_string(i++) + ".name");
      if ((measure.label == "doubt" || measure.label == "placebo") && name != measure.label)
        return false;
    }
    return true;
  };
  require_of_arms(experiment, study, "measure", "the labels doubt and placebo for those criteria",
                  are_true);
}

bool counts_as_coverage(const std::string& criterion) {
  return !contains(std::array{"doubt", "risk", "lscd", "placebo"}, criterion);
}

bool is_coverage(const Arm& arm, const std::string& label) {
  const auto found = std::ranges::find(arm.measures, label, &Measure::label);
  return found != arm.measures.end() &&
         counts_as_coverage(
             arm.setting("measure." + std::to_string(found - arm.measures.begin()) + ".name"));
}

std::size_t classes_in(const Model& model) {
  return model.graph[model.graph.scores()].shape.size();
}

void ModelInputs::for_each(const std::function<void(const Reader&)>& visit,
                           Evaluator* other) const {
  const auto own =
      other != nullptr ? nullptr : observing_evaluator(engine.batchers(), model, Recurs::kYes);
  evaluate_all(
      other != nullptr ? *other : *own, {model}, inputs.size(),
      [&](std::size_t row, std::span<float> input) { inputs.read(row, input); },
      [&](std::size_t /*row*/, const Reader& reader) {
        if (reader.slot == 0) job.serve();
        visit(reader);
      });
}

std::vector<Scores> ModelInputs::logits(Evaluator* other) const {
  std::vector<Scores> all;
  std::vector<Scores> scores;
  const auto keep = [&](const Reader& reader) {
    reader.scores(scores);
    all.push_back(scores.front());
  };
  for_each(keep, other);
  return all;
}

std::vector<int> classes_of(std::span<const Scores> logits) {
  return to_vector(logits,
                   [](const Scores& one) { return all_finite(one) ? predicted_class(one) : -1; });
}

Sample doubts_of(std::span<const Scores> logits) {
  return sample_over(logits, [](const Scores& one) {
    return all_finite(one) ? Confidence{one}.doubt() : kNoValue;
  });
}

void ModelInputs::observe(std::span<const CriterionSetup> setups,
                          const std::function<void(std::size_t, Observations)>& take,
                          std::function<void(const Reader&)> also) const {
  // Beyond this, the last criteria are left to a further pass. The first is kept at any size.
  constexpr std::size_t kMostHeldBytes = 256'000'000;
  for (std::size_t first = 0; first < setups.size() || also; also = nullptr) {
    const auto blanks = to_vector(setups.subspan(first), [&](const CriterionSetup& setup) {
      return &engine.calibrations().blank(setup, model);
    });
    std::vector<Observations> held(blanks.size());
    std::vector<std::size_t> bytes(blanks.size());
    std::size_t total = 0;
    const auto hold = [&](std::size_t /*row*/, std::size_t criterion, const Observation* seen) {
      if (criterion >= held.size()) return;
      auto& kept = held[criterion].emplace_back();
      if (seen == nullptr) return;
      kept = *seen;
      const auto size =
          sizeof(kept) + std::span{seen->items}.size_bytes() + std::span{seen->record}.size_bytes();
      bytes[criterion] += size;
      for (total += size; total > kMostHeldBytes && held.size() > 1; held.pop_back())
        total -= bytes[held.size() - 1];
    };
    observe_inputs(
        *observing_evaluator(engine.batchers(), model, Recurs::kYes), {model}, blanks,
        inputs.size(),
        [&](std::size_t row, std::span<float> input) {
          inputs.read(row, input);
          return hides_labels ? -1 : inputs.label(row);
        },
        hold,
        [&](const Reader& reader) {
          if (reader.slot == 0) job.serve();
          if (also) also(reader);
        });
    for (auto& observations : held) take(first++, std::move(observations));
  }
}

void observe_ahead(StudyContext& context, const std::shared_ptr<const Model>& model,
                   const Dataset& inputs, std::span<const Measure> measures,
                   const NeuronChoice& further) {
  constexpr std::size_t kRowsPerJob = 32;
  if (!caches_observations_of(context.backend(), model)) return;
  std::map<std::string, NeuronMap> maps;
  maps.try_emplace(further.text(), model->graph, further);
  for (const auto& measure : measures)
    maps.try_emplace(measure.setup.neurons.text(), model->graph, measure.setup.neurons);
  const auto rows = indices_below<std::uint32_t>(inputs.size());
  context.queue.map<Bytes>(
      "observing " + model->name, equal_jobs((rows.size() + kRowsPerJob - 1) / kRowsPerJob),
      [&](const Job& job, JobInput& input) {
        const auto rest = std::span{rows}.subspan(job.index * kRowsPerJob);
        const auto own = rows_of(inputs, rest.first(std::min(kRowsPerJob, rest.size())));
        std::vector<Scores> scores;
        Activations activations;
        ModelInputs{context.engine, model, own, input}.for_each([&](const Reader& reader) {
          reader.scores(scores);
          for (const auto& [text, map] : maps) reader.activations(0, map, activations);
        });
        return Bytes{};
      });
}

double seconds_for(std::size_t count, std::size_t least,
                   const std::function<void(std::size_t)>& work) {
  constexpr double kEnoughSeconds = 0.01;  // for each of the first things
  for (auto tried = std::min(count, least);; tried = std::min(count, 4 * tried)) {
    const Stopwatch watch;
    work(tried);
    const double seconds = watch.cpu_seconds();
    if (tried == count || seconds > kEnoughSeconds * static_cast<double>(least))
      return seconds * ratio(count, tried);
  }
}

std::string subject_name(const std::string& model, const Row& arm) {
  const auto text = describe(arm);
  return text.empty() ? model : model + " (" + text + ")";
}

std::string columns_up_to(const Table& table, std::string_view last) {
  std::vector<std::string> names;
  for (const auto& column : table.columns) {
    if (names.empty() || names.back() != last) names.push_back(column.name);
  }
  return join(names, "\n");
}

Table answer_table(const std::vector<std::string>& sentences) {
  return {.name = "answer", .title = "The answer", .columns = {{"sentence", sentences}}};
}

std::string listed(std::vector<std::string> names) {
  if (names.size() < 2) return join(names, "");
  const auto last = names.back();
  names.pop_back();
  return join(names, ", ") + " and " + last;
}

}  // namespace dxrun
