#include "engine/calibrations.hpp"

#include <algorithm>
#include <set>

#include "engine/profiling.hpp"

namespace dxrun {

Calibrations::ProfileKey Calibrations::key_of(const Yardstick& yardstick,
                                              const std::shared_ptr<const Model>& model) {
  return {model, yardstick.neurons.text(), yardstick.profile.data, yardstick.profile.count};
}

void Calibrations::prepare(const World& world, Workshop& workshop, std::span<const Trial> trials,
                           const ProgressListener& listener) {
  // Criteria share one pass over the data, which keeps the traces that any of them needs.
  struct Need {
    std::shared_ptr<const Model> model;
    const Yardstick* yardstick;
    std::set<const Criterion*> users;
  };
  std::vector<Need> needs;  // in the trials' order; addresses sort differently on each rank
  std::map<ProfileKey, std::size_t> places;
  const auto note = [&](const Yardstick& yardstick, const Models& models) {
    if (!yardstick || !yardstick->profiled) return;
    for (const auto& model : models) {
      const auto [place, is_new] = places.try_emplace(key_of(yardstick, model), needs.size());
      if (is_new) needs.push_back({model, &yardstick});
      needs[place->second].users.insert(yardstick.criterion.get());
    }
  };
  for (const auto& trial : trials) {
    note(trial.method.guide, trial.models);
    for (const auto& measure : trial.measures) note(measure.yardstick, trial.models);
  }
  for (const auto& [model, yardstick, users] : needs) {
    const NeuronMap map{model->graph, yardstick->neurons};
    std::set<std::size_t> traced;
    for (const auto* user : users) {
      for (const auto neuron : user->traced.neurons(map.layout)) traced.insert(neuron);
    }
    const auto key = key_of(*yardstick, model);
    if (const auto had = profiles_.find(key); had != profiles_.end()) {
      if (std::ranges::includes(had->second.traced(), traced)) continue;
      traced.insert(had->second.traced().begin(), had->second.traced().end());
    }
    profiles_.insert_or_assign(key, profile_of(world, workshop, model, *yardstick,
                                               {traced.begin(), traced.end()}, listener));
  }
  // Now, so that it is not timed as part of whichever search or job comes first.
  for (const auto& trial : trials) {
    for (const auto& model : trial.models) {
      for (const auto& measure : trial.measures) {
        if (measure.yardstick->profiled) blank(measure.yardstick, model);
      }
    }
  }
}

const Tracker& Calibrations::blank(const Yardstick& yardstick,
                                   const std::shared_ptr<const Model>& model) {
  const auto key = key_of(yardstick, model);
  auto& blank = blanks_[{yardstick.criterion, key}];
  if (!blank.suite) {
    blank.neurons = std::make_shared<const NeuronMap>(model->graph, yardstick.neurons);
    blank.suite = yardstick->start(
        {blank.neurons->layout, yardstick->profiled ? &profiles_.at(key) : nullptr});
  }
  return blank;
}

}  // namespace dxrun
