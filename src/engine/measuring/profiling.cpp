#include "engine/measuring/profiling.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/build.hpp"
#include "base/sha256.hpp"
#include "data/catalogue/catalogue.hpp"
#include "engine/measuring/observing_evaluator.hpp"
#include "store/cache.hpp"

namespace dxrun {
namespace {

// Fixed, so that sums run in one order on any number of ranks.
constexpr std::size_t kRowsPerJob = 512;

fs::path cache_file(const Backend& backend, const Model& model, const ProfileSet& set,
                    const ProfileRequest& request) {
  const auto& [map, traced] = request;
  Sha256 hash;
  hash.add(build().source_hash).add(backend.identity());
  // The graph of a model that only ONNX Runtime runs holds none of its weights.
  hash.add(model.sha256).add(model.definition);
  hash.add(model.graph.content_hash()).add(set.data->content_hash()).add(set.count);

  for (const auto& source : map.sources) hash.add(source.tensor);
  if (map.encoder) hash.add(map.encoder->identity());
  return cache_folder() / "profiles" / hash.add(map.elements).add(traced).hex();
}

Profile blank_profile(const ProfileRequest& request) {
  return {request.neurons.layout.size(), request.traced};
}

using ProfileRequests = std::vector<const ProfileRequest*>;

std::vector<Profile> blank_profiles(const ProfileRequests& requests) {
  return to_vector(requests, [](const ProfileRequest* request) { return blank_profile(*request); });
}

std::vector<Bytes> profile_rows(BatcherCache& batchers, const std::shared_ptr<const Model>& model,
                                const ProfileSet& set, std::size_t first,
                                const ProfileRequests& requests) {
  auto parts = blank_profiles(requests);
  Activations activations;
  evaluate_all(
      *observing_evaluator(batchers, model, Recurs::kNo), {model},
      std::min(kRowsPerJob, set.count - first),
      [&](std::size_t i, std::span<float> input) { set.data->read(first + i, input); },
      [&](std::size_t i, const Reader& reader) {
        for (std::size_t part = 0; part < parts.size(); ++part) {
          reader.activations(0, requests[part]->neurons, activations);
          if (!activations.finite) {
            throw std::runtime_error{fmt::format(
                "{} gives NaN or infinity on row {} of the {} split, so it has no profile",
                model->name, first + i, set.split)};
          }
          activations.label = class_label(*model, *set.data, first + i);
          parts[part].add(activations);
        }
      });
  return to_vector(parts, [](const Profile& part) { return part.save(); });
}

// Collective. The profiles are whole on rank 0 only.
std::vector<Profile> compute_profiles(WorkQueue& queue, BatcherCache& batchers,
                                      const std::shared_ptr<const Model>& model,
                                      const ProfileSet& set, const ProfileRequests& requests) {
  auto wholes = blank_profiles(requests);
  Progress progress{"profiling " + model->name, "inputs", 0, set.count};
  queue.tell(progress);
  queue.for_each<std::vector<Bytes>>(
      "profiling", equal_jobs((set.count + kRowsPerJob - 1) / kRowsPerJob),
      [&](const Job& job, JobInput& /*input*/) {
        return profile_rows(batchers, model, set, job.index * kRowsPerJob, requests);
      },
      [&](std::size_t job, const std::vector<Bytes>& parts) {
        for (std::size_t i = 0; i < parts.size(); ++i) {
          auto part = blank_profile(*requests[i]);
          part.load(parts[i]);
          wholes[i].append(part);
        }
        progress.done = std::min(set.count, (job + 1) * kRowsPerJob);
        queue.tell(progress);
      });
  return wholes;
}

}  // namespace

std::vector<Profile> profiles_of(WorkQueue& queue, BatcherCache& batchers,
                                 const std::shared_ptr<const Model>& model, const ProfileSet& set,
                                 std::span<const ProfileRequest> requests) {
  const auto& world = queue.world();
  std::vector<Profile> profiles;
  std::vector<fs::path> files;
  ProfileRequests missing;
  for (const auto& request : requests) {
    files.push_back(world.is_root() ? cache_file(batchers.backend(), *model, set, request) : "");
    profiles.push_back(blank_profile(request));
    if (!profiles.back().load(world.broadcast(world.is_root() ? read_cached(files.back()) : "")))
      missing.push_back(&request);
  }
  if (missing.empty()) return profiles;

  auto computed = compute_profiles(queue, batchers, model, set, missing);
  for (std::size_t i = 0; i < missing.size(); ++i) {
    const auto place = missing[i] - requests.data();
    auto bytes = std::exchange(computed[i], Profile{0, {}}).save();
    if (world.is_root()) try_to_cache(files[place], bytes);
    profiles[place].load(world.broadcast(std::move(bytes)));
  }
  return profiles;
}

}  // namespace dxrun
