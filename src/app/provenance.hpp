#pragma once

#include "app/setup.hpp"

namespace dxrun {

// The result file's root attributes.
Row provenance(const Communicator& world, const Arguments& arguments, const Setup& setup);

}  // namespace dxrun
