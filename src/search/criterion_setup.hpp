#pragma once

#include "coverage/criterion.hpp"
#include "input/dataset.hpp"
#include "search/neuron_map.hpp"

namespace dxrun {

// The first rows of a data set.
struct ProfileSet {
  std::string split;
  std::shared_ptr<const Dataset> data;
  std::size_t count = 0;

  bool operator==(const ProfileSet&) const = default;
};

// A criterion, and all else that its numbers depend on but the model.
struct CriterionSetup {
  std::shared_ptr<const Criterion> criterion;  // null for no guide
  NeuronChoice neurons;
  ProfileSet profile;  // has data only where the criterion is profiled

  explicit operator bool() const { return criterion != nullptr; }
  const Criterion* operator->() const { return criterion.get(); }
};

}  // namespace dxrun
