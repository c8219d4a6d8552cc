// The inputs on which a model's confidence misleads (Hu et al. 2025), made by search.
#pragma once

#include "study/criteria/input_pool.hpp"

namespace dxrun {

// What became of one seed. Each is empty where the search took no step toward it, as from a seed
// that the model has wrong.
struct BoundaryInputs {
  Encoded uncertain;  // as near to another class as it came, with the class still right
  Encoded confident;  // as far into that class as it came
};

// One for each of these rows of the trial's split.
std::vector<BoundaryInputs> search_boundary(Engine& engine, const Trial& trial,
                                            const std::shared_ptr<const Model>& model,
                                            SuiteRows rows, JobInput& job);

}  // namespace dxrun
