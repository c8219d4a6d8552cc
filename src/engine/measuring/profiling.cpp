#include <algorithm>

#include <fmt/format.h>

#include "base/build.hpp"
#include "base/sha256.hpp"
#include "data/catalogue/catalogue.hpp"
#include "engine/cached.hpp"
#include "engine/measuring/calibrations.hpp"

namespace dxrun {
namespace {

// Fixed, so that sums run in one order on any number of ranks.
constexpr std::size_t kRowsPerJob = 512;

fs::path cache_file(const Backend& backend, const Model& model, const NeuronMap& map,
                    const CriterionSetup& setup, const std::vector<std::size_t>& traced) {
  Sha256 hash;
  hash.add(build().source_hash).add(backend.identity());
  // The graph of a model that only ONNX Runtime runs holds none of its weights.
  hash.add(model.sha256).add(model.definition);
  hash.add(model.graph.content_hash())
      .add(setup.profile.data->content_hash())
      .add(setup.profile.count);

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

Profile profile_of(WorkQueue& queue, BatcherCache& batchers,
                   const std::shared_ptr<const Model>& model, const CriterionSetup& setup,
                   const std::vector<std::size_t>& traced) {
  const NeuronMap map{model->graph, setup.neurons};
  const auto& set = setup.profile;
  const Profile blank{map.layout.size(), traced};
  const auto compute = [&] {
    auto whole = blank;
    Progress progress{"profiling " + model->name, "inputs", 0, set.count};
    queue.tell(progress);
    queue.for_each<Bytes>(
        "profiling", equal_jobs((set.count + kRowsPerJob - 1) / kRowsPerJob),
        [&](const Job& job, JobInput& /*input*/) {
          return profile_rows(batchers, {model}, map, set, job.index * kRowsPerJob, blank);
        },
        [&](std::size_t job, const Bytes& bytes) {
          auto part = blank;
          part.load(bytes);
          whole.append(part);
          progress.done = std::min(set.count, (job + 1) * kRowsPerJob);
          queue.tell(progress);
        });
    return whole.save();
  };
  auto profile = blank;
  load_cached(
      queue, [&] { return cache_file(batchers.backend(), *model, map, setup, traced); }, compute,
      [&](const Bytes& bytes) { return profile.load(bytes); });
  return profile;
}

}  // namespace dxrun
