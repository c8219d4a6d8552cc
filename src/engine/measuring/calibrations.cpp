#include "engine/measuring/calibrations.hpp"

#include <algorithm>
#include <set>

#include "engine/jobs.hpp"
#include "engine/measuring/profiling.hpp"

namespace dxrun {
namespace {

bool same_yardsticks(const Trial& a, const Trial& b) {
  return a.arm == b.arm && a.models == b.models &&
         a.method.guide.criterion == b.method.guide.criterion &&
         a.measures.size() == b.measures.size();
}

Crew crew_of(const World& world) {
  return {
      world.size(), [&](std::size_t parts, const Crew::Work& work) {
        constexpr std::size_t kPartsPerRankAndWave = 64;
        std::vector<Bytes> results(parts);
        JobQueue{world, "calibrating", JobQueue::alike(parts), kPartsPerRankAndWave}.run_in_order(
            {}, [&](std::size_t part, const Bytes& /*input*/) { return work(part); },
            [&](std::size_t part, Bytes result) { results[part] = std::move(result); });
        for (auto& result : results) result = world.broadcast(std::move(result));
        return results;
      }};
}

}  // namespace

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
  std::vector<std::pair<const Yardstick*, std::shared_ptr<const Model>>> uses;
  const auto note = [&](const Yardstick& yardstick, const Models& models) {
    if (!yardstick || !yardstick->profiled) return;
    for (const auto& model : models) {
      const auto [place, is_new] = places.try_emplace(key_of(yardstick, model), needs.size());
      if (is_new) needs.push_back({model, &yardstick});
      needs[place->second].users.insert(yardstick.criterion.get());
      uses.emplace_back(&yardstick, model);
    }
  };
  for (const auto& trial : trials) {
    // Repetitions of an arm share their criteria.
    if (&trial != trials.data() && same_yardsticks(trial, *(&trial - 1))) continue;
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
  const auto crew = crew_of(world);
  for (const auto& [yardstick, model] : uses) blank(*yardstick, model, crew);
}

const Tracker& Calibrations::blank(const Yardstick& yardstick,
                                   const std::shared_ptr<const Model>& model, const Crew& crew) {
  const auto key = key_of(yardstick, model);
  auto& blank = blanks_[{yardstick.criterion, key}];
  if (!blank.suite) {
    blank.neurons = std::make_shared<const NeuronMap>(model->graph, yardstick.neurons);
    blank.suite = yardstick->start(
        {blank.neurons->layout, yardstick->profiled ? &profiles_.at(key) : nullptr, crew});
  }
  return blank;
}

}  // namespace dxrun
