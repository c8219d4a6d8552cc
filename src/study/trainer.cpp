#include "study/trainer.hpp"

#include "base/build.hpp"
#include "base/sha256.hpp"
#include "data/catalogue.hpp"
#include "engine/bytes.hpp"
#include "engine/jobs.hpp"
#include "model/keras.hpp"

namespace dxrun {
namespace {

// Empty where the file is missing or damaged; the job is then trained again.
Bytes cached_weights(const TrainingJob& job) {
  auto graph = job.start.graph;
  const auto file = job.cache_file();
  const bool sound =
      is_present(file) && Problems{}.attempt([&] { read_keras_weights(file, graph); });
  return sound ? to_bytes(graph.flat_weights()) : Bytes{};
}

// A cache that cannot be written costs time in the next run, and is no reason to fail this one.
void try_to_cache(const TrainingJob& job, const Bytes& weights) {
  auto graph = job.start.graph;
  graph.set_flat_weights(from_bytes<float>(weights));
  try {
    write_keras_weights(job.cache_file(), graph);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

fs::path TrainingJob::cache_file() const {
  Sha256 key;
  key.add(build().trainer_hash).add(start.graph.content_hash()).add(start.layers);
  key.add(data->content_hash()).add(order.key());
  key.add(recipe.epochs).add(recipe.batch_size).add(recipe.learning_rate);
  return cache_folder() / "models" / (key.hex() + ".h5");
}

Models train_models(const World& world, std::span<const TrainingJob> jobs,
                    const ProgressListener& listener) {
  std::vector<Bytes> weights(jobs.size());
  std::vector<std::size_t> missing;
  std::vector<double> costs;
  for (std::size_t i = 0; world.is_root() && i < jobs.size(); ++i) {
    weights[i] = cached_weights(jobs[i]);
    if (!weights[i].empty()) continue;
    missing.push_back(i);
    costs.push_back(static_cast<double>(jobs[i].start.graph.multiply_adds() * jobs[i].data->size() *
                                        jobs[i].recipe.epochs));
  }
  const auto tell = [&](std::size_t done) {
    if (listener && !missing.empty()) listener({"training", "models", done, missing.size()});
  };
  tell(0);
  const auto work = [&](std::size_t i, const Bytes& /*input*/) {
    auto graph = jobs[i].start.graph;
    train(graph, *jobs[i].data, jobs[i].recipe, jobs[i].order);
    auto trained = to_bytes(graph.flat_weights());
    try_to_cache(jobs[i], trained);  // at once, so that a killed run keeps it
    return trained;
  };
  for (auto& [i, trained] : run_jobs(world, missing, costs, {}, work)) {
    if (!is_present(jobs[i].cache_file()))
      try_to_cache(jobs[i], trained);  // ranks may not share it
    weights[i] = std::move(trained);
  }
  tell(missing.size());

  Models models;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    auto model = jobs[i].start;
    model.graph.set_flat_weights(from_bytes<float>(world.broadcast(std::move(weights[i]))));
    model.file.clear();
    model.sha256 = model.graph.content_hash();
    models.push_back(std::make_shared<const Model>(std::move(model)));
  }
  return models;
}

double accuracy(Workshop& workshop, const std::shared_ptr<const Model>& model,
                const Dataset& data) {
  const Models one{model};
  std::vector<Scores> scores;
  double correct = 0;
  evaluate_all(
      workshop.scheduler(one).evaluator(), one, data.size(),
      [&](std::size_t row, std::span<float> input) { data.read(row, input); },
      [&](std::size_t row, const Reader& reader) {
        reader.scores(scores);
        if (predicted_class(scores.front()) == data.label(row)) ++correct;
      });
  return 100 * correct / static_cast<double>(data.size());
}

}  // namespace dxrun
