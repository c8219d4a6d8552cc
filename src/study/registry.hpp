#pragma once

#include "experiment/study.hpp"

namespace dxrun {

const Studies& studies();

}  // namespace dxrun
