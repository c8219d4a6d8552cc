#include "engine/measuring/profiling.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/build.hpp"
#include "base/sha256.hpp"
#include "data/catalogue/catalogue.hpp"
#include "engine/jobs.hpp"
#include "store/cache.hpp"

namespace dxrun {
namespace {

// Fixed, so that sums run in one order on any number of ranks.
constexpr std::size_t kRowsPerJob = 512;
constexpr std::size_t kProfileJobsPerWave = 32;

fs::path cache_file(const Backend& backend, const Graph& graph, const NeuronMap& map,
                    const CriterionSetup& setup, const std::vector<std::size_t>& traced) {
  Sha256 hash;
  hash.add(build().source_hash).add(backend.identity());
  hash.add(graph.content_hash()).add(setup.profile.data->content_hash()).add(setup.profile.count);

  for (const auto& source : map.sources) hash.add(source.tensor);
  return cache_folder() / "profiles" / hash.add(map.elements).add(traced).hex();
}

Bytes profile_rows(BatcherCache& batchers, const Models& one, const NeuronMap& map,
                   const ProfileSet& set, std::size_t first, Profile part) {
  Activations activations;
  evaluate_all(
      batchers.batcher(one).evaluator(), one, std::min(kRowsPerJob, set.count - first),
      [&](std::size_t i, std::span<float> input) { set.data->read(first + i, input); },
      [&](std::size_t i, const Reader& reader) {
        reader.activations(0, map, activations);
        if (!activations.finite) {
          throw std::runtime_error{fmt::format(
              "{} gives NaN or infinity on row {} of the {} split, so it has no profile",
              one.front()->name, first + i, set.split)};
        }
        part.add(activations);
      });
  return part.save();
}

}  // namespace

Profile profile_of(const Communicator& world, BatcherCache& batchers,
                   const std::shared_ptr<const Model>& model, const CriterionSetup& setup,
                   const std::vector<std::size_t>& traced, const ProgressListener& listener) {
  const NeuronMap map{model->graph, setup.neurons};
  const auto& set = setup.profile;
  const Profile blank{map.layout.size(), traced};
  const auto file =
      world.is_root() ? cache_file(batchers.backend(), model->graph, map, setup, traced) : "";
  auto profile = blank;
  if (profile.load(world.broadcast(world.is_root() ? read_cached(file) : ""))) return profile;

  Progress progress{"profiling " + model->name, "inputs", 0, set.count};
  listener(progress);
  JobQueue{world, "profiling", JobQueue::alike((set.count + kRowsPerJob - 1) / kRowsPerJob),
           kProfileJobsPerWave}
      .run_in_order(
          {},
          [&](std::size_t job, const Bytes& /*input*/) {
            return profile_rows(batchers, {model}, map, set, job * kRowsPerJob, blank);
          },
          [&](std::size_t job, const Bytes& bytes) {
            auto part = blank;
            part.load(bytes);
            profile.append(part);
            progress.done = std::min(set.count, (job + 1) * kRowsPerJob);
            listener(progress);
          });
  auto bytes = world.is_root() ? profile.save() : "";
  if (world.is_root()) try_to_cache(file, bytes);
  bytes = world.broadcast(std::move(bytes));
  if (!world.is_root()) profile.load(bytes);
  return profile;
}

}  // namespace dxrun
