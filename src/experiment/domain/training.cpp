#include <algorithm>

#include <fmt/format.h>

#include "config/toml.hpp"
#include "experiment/domain/domain.hpp"

namespace dxrun {
namespace {

bool needs_training(const Domain& domain, const Models& models, std::size_t model) {
  return models[model]->file.empty() && !models[model]->layers.empty() &&
         !domain.copies.contains(model);
}

TrainingJob job_from(const Domain& domain, const Model& start, std::size_t model) {
  const auto rng = domain.training.rng.stream(model);
  const auto& data = domain.splits.at("train");
  TrainingJob job{
      start,
      {data, std::min<std::size_t>(data->size(), domain.training.count.value_or(data->size()))},
      domain.training.recipe,
      rng.stream("order")};
  job.backend = &choose_trainer(job.start.graph);
  initialise_weights(job.start.graph, rng.stream("weights"));
  return job;
}

}  // namespace

Value training_facts(const Domain& domain) {
  const auto& [recipe, count, rng] = domain.training;
  return parse_toml(
      fmt::format("parameters = {}\nepochs = {}\nbatch_size = {}\nlearning_rate = {}\ncount = {}",
                  domain.models.front()->graph.parameters(), recipe.epochs, recipe.batch_size,
                  recipe.learning_rate, count ? std::to_string(*count) : "'all'"),
      "");
}

std::string training_identity(const Domain& domain) {
  std::string identity;
  for (std::size_t model = 0; model < domain.models.size(); ++model) {
    const auto& graph = domain.models[model]->graph;
    if (needs_training(domain, domain.models, model))
      identity += choose_trainer(graph).training_identity(graph);
  }
  return identity;
}

TrainingJob training_job(const Domain& domain, std::size_t model) {
  return job_from(domain, *domain.models.at(model), model);
}

TrainedModels train_missing(const Domain& domain, Models models, WorkQueue& queue, bool rough) {
  constexpr double kLongTraining = 5e11;  // multiply-adds of its forward passes: about a minute
  std::vector<TrainingJob> jobs;
  std::vector<std::size_t> indices;
  std::vector<std::size_t> cut_short;
  for (std::size_t model = 0; model < models.size(); ++model) {
    if (!needs_training(domain, models, model)) continue;
    indices.push_back(model);
    auto& job = jobs.emplace_back(job_from(domain, *models[model], model));
    models[model].reset();
    if (!rough || job.cost() < kLongTraining ||
        queue.from_root([&] { return is_present(job.cache_files().back()); }))
      continue;
    job.recipe.epochs = 1;
    job.data.count = std::min<std::size_t>(job.data.count, 2000);
    cut_short.push_back(model);
  }
  const auto trained = train_models(queue, jobs);
  for (std::size_t job = 0; job < indices.size(); ++job) models[indices[job]] = trained[job].back();
  if (!jobs.empty()) make_copies(domain.copies, models);
  return {std::move(models), std::move(cut_short)};
}

}  // namespace dxrun
