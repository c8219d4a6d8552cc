#include "engine/measuring/calibrations.hpp"

#include <algorithm>
#include <set>

#include "engine/measuring/profiling.hpp"

namespace dxrun {
namespace {

bool same_criteria(const Trial& a, const Trial& b) {
  return a.arm == b.arm && a.models == b.models &&
         a.method.guide.criterion == b.method.guide.criterion &&
         a.measuring.measures.size() == b.measuring.measures.size();
}

ParallelMap parallel_map_of(WorkQueue& queue) {
  const auto map = [&](std::size_t parts, const ParallelMap::Work& work) {
    std::vector<Bytes> results;
    queue.for_each<Bytes>(
        "calibrating", equal_jobs(parts),
        [&](const Job& job, JobInput&) { return work(job.index); },
        [&](std::size_t /*part*/, Bytes result) { results.push_back(std::move(result)); });
    return queue.from_root([&] { return std::move(results); });
  };
  return {queue.world().size(), map};
}

}  // namespace

Calibrations::ProfileKey Calibrations::key_of(const CriterionSetup& setup,
                                              const std::shared_ptr<const Model>& model) {
  return {model, setup.neurons.text(), setup.profile.data, setup.profile.count};
}

void Calibrations::prepare(WorkQueue& queue, BatcherCache& batchers,
                           std::span<const Trial> trials) {
  // Criteria share one pass over the data, which keeps the traces that any of them needs.
  struct Need {
    std::shared_ptr<const Model> model;
    const CriterionSetup* setup;
    std::set<const Criterion*> users;
  };
  std::vector<Need> needs;  // in the trials' order; addresses sort differently on each rank
  std::map<ProfileKey, std::size_t> places;
  std::vector<std::pair<const CriterionSetup*, std::shared_ptr<const Model>>> uses;
  const auto note = [&](const CriterionSetup& setup, const Models& models) {
    if (!setup || !setup->profiled) return;
    for (const auto& model : models) {
      const auto [place, is_new] = places.try_emplace(key_of(setup, model), needs.size());
      if (is_new) needs.push_back({model, &setup});
      needs[place->second].users.insert(setup.criterion.get());
      uses.emplace_back(&setup, model);
    }
  };
  for (const auto& trial : trials) {
    // Repetitions of an arm share their criteria.
    if (&trial != trials.data() && same_criteria(trial, *(&trial - 1))) continue;
    note(trial.method.guide, trial.models);
    for (const auto& measure : trial.measuring.measures) note(measure.setup, trial.models);
  }
  // Profiles of one model on one set share a pass too, whatever they count as neurons.
  struct Pass {
    std::shared_ptr<const Model> model;
    const ProfileSet* set;
    std::vector<ProfileKey> keys;
    std::vector<ProfileRequest> requests;
  };
  std::vector<Pass> passes;
  for (const auto& need : needs) {
    NeuronMap map{need.model->graph, need.setup->neurons};
    std::set<std::size_t> traced;
    for (const auto* user : need.users) {
      for (const auto neuron : user->traced.neurons(map.layout)) traced.insert(neuron);
    }
    const auto key = key_of(*need.setup, need.model);
    if (const auto had = profiles_.find(key); had != profiles_.end()) {
      if (std::ranges::includes(had->second.traced(), traced)) continue;
      traced.insert(had->second.traced().begin(), had->second.traced().end());
    }
    const auto& set = need.setup->profile;
    auto pass = std::ranges::find_if(passes, [&](const Pass& other) {
      return other.model == need.model && other.set->data == set.data &&
             other.set->count == set.count;
    });
    if (pass == passes.end()) pass = passes.insert(pass, Pass{need.model, &set});
    pass->keys.push_back(key);
    pass->requests.push_back({std::move(map), {traced.begin(), traced.end()}});
  }
  for (const auto& [model, set, keys, requests] : passes) {
    auto profiles = profiles_of(queue, batchers, model, *set, requests);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      profiles[i].share();
      profiles_.insert_or_assign(keys[i], std::move(profiles[i]));
    }
  }
  const auto parallel = parallel_map_of(queue);
  for (const auto& [setup, model] : uses) blank(*setup, model, parallel);
}

const ModelCoverage& Calibrations::blank(const CriterionSetup& setup,
                                         const std::shared_ptr<const Model>& model,
                                         const ParallelMap& parallel) {
  const auto key = key_of(setup, model);
  auto& blank = blanks_[{setup.criterion, key}];
  if (!blank.suite) {
    NeuronMap neurons{model->graph, setup.neurons};
    neurons.hashes_input = setup->hashes_input;
    blank.neurons = std::make_shared<const NeuronMap>(std::move(neurons));
    blank.suite = setup->start(
        {blank.neurons->layout, setup->profiled ? &profiles_.at(key) : nullptr, parallel});
  }
  return blank;
}

}  // namespace dxrun
