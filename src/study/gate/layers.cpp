#include "study/gate/layers.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "study/gate/layer_diagnosis.hpp"

namespace dxrun {
namespace {

Row layer_row(const NoiseProfile& profile, const LayerNoise& layer) {
  return {{"layer", layer.name},
          {"tensor", layer.tensor},
          {"snr", layer.snr},
          {"drop", profile.snr_before(layer) - layer.snr},
          {"rounding_snr", layer.rounding.snr},
          {"clipped", layer.rounding.clipped},
          {"weight_snr", layer.weight_snr},
          {"not_finite", layer.not_finite}};
}

}  // namespace

LayerComparison compare_layers(StudyContext& context, const Trial& trial,
                               std::span<const std::uint32_t> rows) {
  const auto& copy = trial.models.back()->name;
  const auto measure = [&](const Job& /*job*/, JobInput& root) {
    try {
      return measure_layers(trial, rows, root);
    } catch (const InputError& error) {
      return NoiseProfile{.obstacle = join(error.problems(), "; ")};
    }
  };
  auto profile =
      context.queue.map<NoiseProfile>("comparing the layers of " + copy, equal_jobs(1), measure)[0];
  if (!profile.obstacle.empty()) {
    if (profile.obstacle.ends_with('.')) profile.obstacle.pop_back();
    return {{}, {fmt::format("No layer of {} can be named, since {}.", copy, profile.obstacle)}};
  }
  auto found = diagnose_layers(profile, copy);
  found.rows =
      to_vector(profile.layers, [&](const auto& layer) { return layer_row(profile, layer); });
  return found;
}

}  // namespace dxrun
