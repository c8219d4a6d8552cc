#pragma once

#include "backend/backend.hpp"

namespace dxrun {

const Backend& onednn_backend();

// Whether "auto" prefers it to torch, where it can run the models.
bool onednn_is_faster(const Models& models);

}  // namespace dxrun
