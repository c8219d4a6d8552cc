#include "study/criteria/model_mutants.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "search/noise.hpp"

namespace dxrun {
namespace {

std::span<float> incoming_weights(Node& node, std::size_t neuron) {
  const auto each = node.weights.size() / node.shape.channels;
  return std::span{node.weights}.subspan(neuron * each, each);
}

void scale_neuron(Node& node, std::size_t neuron, float factor) {
  for (auto& weight : incoming_weights(node, neuron)) weight *= factor;
  if (!node.bias.empty()) node.bias[neuron] *= factor;
}

void mutate_at(Node& node, std::size_t target, MutationOperator change, Rng& rng) {
  switch (change) {
    case MutationOperator::kGaussianFuzzing: {
      constexpr float kDeviation = 0.5;
      float noise = 0;
      draw_noise(rng, {&noise, 1});
      node.weights[target] *= 1 + (kDeviation * noise);
      return;
    }
    case MutationOperator::kWeightShuffling: {
      const auto weights = incoming_weights(node, target);
      for (auto left = weights.size(); left > 1; --left)
        std::swap(weights[left - 1], weights[rng.below(left)]);
      return;
    }
    case MutationOperator::kNeuronBlocking:
      return scale_neuron(node, target, 0);
    case MutationOperator::kActivationInverse:
      return scale_neuron(node, target, -1);
    case MutationOperator::kNeuronSwitch: {
      const std::size_t neurons = node.shape.channels;
      if (neurons < 2) return;
      const auto other = (target + 1 + rng.below(neurons - 1)) % neurons;
      std::ranges::swap_ranges(incoming_weights(node, target), incoming_weights(node, other));
      if (!node.bias.empty()) std::swap(node.bias[target], node.bias[other]);
    }
  }
}

}  // namespace

Graph mutated(Graph graph, MutationOperator change, double share, Rng rng) {
  const auto nodes = graph.weighted();
  std::vector<std::size_t> starts{0};
  for (const auto id : nodes) {
    starts.push_back(starts.back() + (change == MutationOperator::kGaussianFuzzing
                                          ? graph[id].weights.size()
                                          : graph[id].shape.channels));
  }
  const auto count = static_cast<std::size_t>(share * static_cast<double>(starts.back()));
  for (const auto target : rng.sample(starts.back(), std::max<std::size_t>(count, 1))) {
    const auto layer = std::ranges::upper_bound(starts, target) - starts.begin() - 1;
    mutate_at(graph[nodes[layer]], target - starts[layer], change, rng);
  }
  graph.round_weights();
  return graph;
}

ModelMutants::ModelMutants(Options& options)
    : count_(options.integer("count", 20, {0, 1e4}, "for each of the five operators")),
      share_{options.number("share", 0.01, {0, 1, true}, "of the weights or neurons that change")},
      least_accuracy_{options.number("least_accuracy", 0.9, kUnitInterval,
                                     "as a share of the original's; others are dropped")},
      split_{options.text("split", "auto", "where that is measured; train, if there is one")},
      inputs_(options.integer("inputs", 500, kAtLeastOne, "on so many of its inputs")) {}

std::string ModelMutants::split_of(const Experiment& experiment) const {
  if (split_ != "auto") return split_;
  return experiment.domain->splits.contains("train") ? "train"
                                                     : experiment.arms.front().seeds.split;
}

void ModelMutants::prepare(Experiment& experiment, Options& study) const {
  if (count_ == 0) return;
  const auto split = split_of(experiment);
  auto& splits = experiment.domain->splits;
  if (!splits.contains(split))
    return study.reject("mutants",
                        "names no split of the domain; " + suggest(split, splits.names()));
  splits.load(split, study.problems());
  for (const auto& arm : experiment.arms) {
    if (arm.seeds.split == split) {
      experiment.notes.emplace_back(
          "The model mutants are chosen on the seeds' own split; name another as "
          "study.mutants.split.");
    }
    for (const auto& model : experiment.models_of(arm)) {
      if (model->graph.weighted().empty())
        study.reject("name", model->name + " has no convolution or dense layer to mutate");
    }
  }
}

std::vector<int> ModelMutants::classes(const ModelInputs& shown, const MutantRecipe* recipe) const {
  if (recipe == nullptr) return classes_of(shown.logits());
  const auto& [engine, model, inputs, job, hides_labels] = shown;
  const auto mutant = std::make_shared<const Model>(
      Model{.name = model->name,
            .layers = model->layers,
            .graph = mutated(model->graph, recipe->change, share_, Rng{recipe->key})});
  const auto evaluator = engine.batchers().backend().make_evaluator({mutant});
  return classes_of(ModelInputs{engine, mutant, inputs, job}.logits(evaluator.get()));
}

KeptMutants ModelMutants::draw(StudyContext& context, const Models& models) const {
  KeptMutants kept{.table = {"mutants", "The model mutants"},
                   .note = "No model mutants were made."};
  for (const auto& model : models) kept.of[model.get()];
  if (count_ == 0) return kept;
  for (const auto& model : models) {
    if (!context.backend().obstacle({.layers = model->layers, .graph = model->graph}).empty()) {
      throw Refusal{fmt::format("--backend {} cannot run the mutants of {}, which have no file",
                                context.backend().name(), model->name)};
    }
  }
  const auto& experiment = context.experiment;
  const auto& split = *experiment.domain->splits.at(split_of(experiment));
  auto rng = Rng{experiment.arms.front().rng_seed}.stream("model mutants");
  const auto inputs =
      rows_of(split, rng.stream("inputs").sample(split.size(), std::min(inputs_, split.size())));
  std::vector<MutantRecipe> recipes;
  while (recipes.size() < count()) {
    recipes.push_back({static_cast<MutationOperator>(recipes.size() % kMutationOperators.size()),
                       static_cast<std::uint32_t>(rng.next())});
  }

  // Each model's mutants, and then the model itself.
  const auto each = recipes.size() + 1;
  const auto answers = context.queue.map<std::vector<int>>(
      "choosing model mutants", equal_jobs(models.size() * each),
      [&](const Job& job, JobInput& input) {
        const auto i = job.index % each;
        return classes({context.engine, models[job.index / each], inputs, input},
                       i < recipes.size() ? &recipes[i] : nullptr);
      });

  kept.table.hints = {{"keys", "model\noperator\nkey"}, {"detail", 1}};
  std::vector<std::string> counts;
  for (std::size_t m = 0; m < models.size(); ++m) {
    const auto own = std::span{answers}.subspan(m * each, each);
    // The original's class stands in for a missing label.
    const auto accuracy = [&](const std::vector<int>& given) {
      std::size_t right = 0;
      for (std::size_t i = 0; i < given.size(); ++i)
        right += given[i] == (inputs.label(i) >= 0 ? inputs.label(i) : own.back()[i]) ? 1 : 0;
      return 100 * ratio(right, given.size());
    };
    auto& of_model = kept.of[models[m].get()];
    for (std::size_t i = 0; i < recipes.size(); ++i) {
      const bool is_kept = accuracy(own[i]) >= least_accuracy_ * accuracy(own.back());
      if (is_kept) of_model.push_back(recipes[i]);
      kept.table.add(
          {{"model", models[m]->name},
           {"operator", kMutationOperators.at(static_cast<std::size_t>(recipes[i].change))},
           {"key", recipes[i].key},
           {"accuracy", accuracy(own[i])},
           {"kept", is_kept ? 1 : 0}});
    }
    counts.push_back(fmt::format("{} for {}", of_model.size(), models[m]->name));
  }
  kept.note = fmt::format(
      "Mutation score: percent of (model mutant, class) pairs killed. Of {} mutants, {} are kept; "
      "the others lost too much accuracy.",
      recipes.size(), listed(counts));
  return kept;
}

std::vector<std::size_t> pairs_killed(std::size_t input, int original, std::size_t classes,
                                      std::span<const std::vector<int>> mutants) {
  std::vector<std::size_t> pairs;
  for (std::size_t mutant = 0; original >= 0 && mutant < mutants.size(); ++mutant) {
    if (mutants[mutant][input] != original) pairs.push_back((mutant * classes) + original);
  }
  return pairs;
}

}  // namespace dxrun
