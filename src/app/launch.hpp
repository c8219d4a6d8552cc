#pragma once

#include "parallel/communicator.hpp"

namespace dxrun {

// Collective. Throws a Refusal where the ranks are of different builds, or where a launcher meant
// this process as one of several and MPI made it a job of its own.
void check_launch(const Communicator& world);

// Whether another of those separate copies is the one to report it.
bool is_later_copy(const Communicator& world);

}  // namespace dxrun
