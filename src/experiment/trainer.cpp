#include "experiment/trainer.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/build.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "data/catalogue/catalogue.hpp"
#include "model/layers.hpp"
#include "store/cache.hpp"

namespace dxrun {
namespace {

// The flat weights of a job's snapshots and final model, one after the other.
using FlatWeights = std::vector<float>;

void append(FlatWeights& weights, const Graph& graph) {
  weights.reserve(weights.size() + graph.parameters());
  for (const auto& node : graph.nodes()) {
    weights.insert(weights.end(), node.weights.begin(), node.weights.end());
    weights.insert(weights.end(), node.bias.begin(), node.bias.end());
  }
}

Graph graph_at(const TrainingJob& job, const FlatWeights& weights, std::size_t index) {
  auto graph = job.start.graph;
  graph.set_flat_weights(
      std::span{weights}.subspan(index * graph.parameters(), graph.parameters()));
  return graph;
}

// Empty where a file is missing or damaged; the job is then trained again.
FlatWeights from_cache(const TrainingJob& job) {
  FlatWeights weights;
  auto graph = job.start.graph;
  for (const auto& file : job.cache_files()) {
    if (read_cached(file).empty() || !Problems{}.attempt([&] { read_keras_weights(file, graph); }))
      return {};
    append(weights, graph);
  }
  return weights;
}

// HDF5 ignores the checksum behind its data, so these are Keras files too.
void cache_weights(const TrainingJob& job, const FlatWeights& weights) {
  for (std::size_t index = 0; const auto& file : job.cache_files())
    try_to_cache(file, encode_keras_weights(graph_at(job, weights, index++)));
}

FlatWeights run_job(const TrainingJob& job, JobInput& input) {
  constexpr std::size_t kBatchesBetweenChecks = 4;
  const auto learner = job.backend->make_learner(job.start.graph, job.recipe.learning_rate);
  FlatWeights weights;
  std::size_t kept = 0;
  std::size_t epochs_left = job.recipe.epochs;
  train(*learner, job.data.build(), job.recipe, job.order, [&](const TrainingProgress& progress) {
    input.serve();
    if (progress.ends_epoch) {
      input.advance(1);
      --epochs_left;
    }
    if (progress.ends_epoch && kept < job.snapshots.size() &&
        job.snapshots[kept] == progress.epochs) {
      append(weights, learner->graph());
      ++kept;
    }
    return !job.stop_at || progress.batches % kBatchesBetweenChecks != 0 ||
           accuracy(*job.backend, learner->graph(), *job.held_out) < *job.stop_at;
  });
  input.advance(epochs_left);
  for (; kept <= job.snapshots.size(); ++kept) append(weights, learner->graph());
  return weights;
}

void check_trainable(const Communicator& world, std::span<const TrainingJob> jobs) {
  Problems problems;
  for (const auto& job : jobs) {
    if (!job.start.layers.empty()) continue;
    problems.add(job.start.name +
                 " is an ONNX model, and only models that list their layers can be trained");
  }
  std::set<std::string> arithmetic;
  for (const auto& job : jobs)
    problems.attempt([&] { arithmetic.insert(job.backend->training_identity(job.start.graph)); });
  const auto own = join({arithmetic.begin(), arithmetic.end()}, " and ");
  if (const auto roots = world.broadcast(own); problems.empty() && roots != own) {
    problems.add(
        "{} would train other weights than rank 0's {}; use nodes of one kind or, on "
        "lanes, set DXRUN_SIMD to one that all ranks have",
        own, roots);
  }
  world.agree(problems);
}

}  // namespace

Dataset TrainingSet::build() const {
  const std::map<std::uint32_t, int> labels{relabelled.begin(), relabelled.end()};
  Dataset data{base->space()};
  data.reserve(size());
  for (std::uint32_t row = 0; row < count; ++row) {
    data.add(base->encoded(row), labels.contains(row) ? labels.at(row) : base->value(row));
  }
  for (std::size_t row = 0; added && row < added->size(); ++row)
    data.add(added->encoded(row), added->value(row));
  return data;
}

std::vector<fs::path> TrainingJob::cache_files() const {
  Sha256 hash;
  hash.add(build().trainer_hash).add(backend->training_identity(start.graph));
  hash.add(start.graph.content_hash()).add(start.layers).add(order.key());
  hash.add(recipe.batch_size).add(recipe.learning_rate);
  hash.add(data.base->content_hash())
      .add(data.count)
      .add(data.added ? data.added->content_hash() : "");
  for (const auto& [row, label] : data.relabelled) hash.add(row).add(label);
  if (stop_at) hash.add(*stop_at).add(held_out->content_hash());
  const auto key = hash.hex();
  std::vector<fs::path> files;
  auto epochs = snapshots;
  epochs.push_back(recipe.epochs);
  files.reserve(epochs.size());
  for (const auto epoch : epochs)
    files.push_back(cache_folder() / "models" / (key + "-" + std::to_string(epoch) + ".h5"));
  return files;
}

double TrainingJob::cost() const {
  return static_cast<double>(start.graph.multiply_adds()) *
         static_cast<double>(data.size() * recipe.epochs);
}

std::vector<Models> train_models(WorkQueue& queue, std::span<const TrainingJob> jobs) {
  if (jobs.empty()) return {};
  check_trainable(queue.world(), jobs);
  std::vector<FlatWeights> weights(jobs.size());
  std::vector<Job> missing;
  queue.on_root([&] {
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      weights[i] = from_cache(jobs[i]);
      if (weights[i].empty()) missing.push_back({i, jobs[i].cost()});
    }
  });
  Progress progress{"training", "epochs"};
  for (const auto& job : missing) progress.total += jobs[job.index].recipe.epochs;
  if (!missing.empty()) queue.tell(progress);
  bool cached = true;
  queue.for_each<FlatWeights>(
      "training", std::move(missing),
      [&](const Job& job, JobInput& input) {
        auto trained = run_job(jobs[job.index], input);
        cache_weights(jobs[job.index], trained);  // at once, so that a killed run keeps it
        return trained;
      },
      [&](std::size_t i, FlatWeights trained) {
        weights[i] = std::move(trained);
        const auto file = jobs[i].cache_files().back();
        if (!is_present(file)) cache_weights(jobs[i], weights[i]);  // ranks may not share one
        cached = cached && is_present(file);
      },
      [&] { return cached; },
      [&](std::uint64_t epochs) {
        progress.done += epochs;
        queue.tell(progress);
      });

  std::vector<Models> models(jobs.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const auto shared = queue.from_root([&] { return std::move(weights[i]); });
    for (std::size_t index = 0; index <= jobs[i].snapshots.size(); ++index) {
      auto graph = graph_at(jobs[i], shared, index);
      graph.round_weights();
      const auto& start = jobs[i].start;
      models[i].push_back(std::make_shared<const Model>(Model{
          start.name, graph.content_hash(), "", start.layers, std::move(graph), start.definition}));
    }
  }
  return models;
}

std::vector<int> predictions(const Backend& backend, const Model& model, const Dataset& data) {
  const Models one{std::make_shared<const Model>(model)};
  std::vector<Scores> scores;
  std::vector<int> classes;
  evaluate_all(
      *backend.make_evaluator(one), one, data.size(),
      [&](std::size_t row, std::span<float> input) { data.read(row, input); },
      [&](std::size_t /*row*/, const Reader& reader) {
        reader.scores(scores);
        classes.push_back(predicted_class(scores.front()));
      });
  return classes;
}

double accuracy(const Backend& backend, const Graph& graph, const Dataset& data) {
  return accuracy(predictions(backend, {.graph = graph}, data), data);
}

double accuracy(std::span<const int> classes, const Dataset& data) {
  double correct = 0;
  for (std::size_t row = 0; const int predicted : classes) {
    if (predicted == data.label(row++)) ++correct;
  }
  return data.size() == 0 ? kNoValue : 100 * correct / static_cast<double>(data.size());
}

}  // namespace dxrun
