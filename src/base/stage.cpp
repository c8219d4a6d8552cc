#include "base/stage.hpp"

#include <cstdio>
#include <utility>

#include <sys/resource.h>

namespace dxrun {
namespace {

thread_local const Stage* innermost_stage = nullptr;

}  // namespace

Stage::Stage(std::string activity)
    : activity_{std::move(activity)}, outer_{std::exchange(innermost_stage, this)} {}

Stage::~Stage() { innermost_stage = outer_; }

OutOfMemory::OutOfMemory(std::size_t bytes) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto size = static_cast<double>(bytes);
  std::snprintf(text_.data(), text_.size(),
                "Out of memory%s%.300s: another %.3g %s was refused, with up to %.0f MB in use",
                innermost_stage != nullptr ? " while " : "",
                innermost_stage != nullptr ? innermost_stage->activity_.c_str() : "",
                size / (size < 1e9 ? 1e6 : 1e9), size < 1e9 ? "MB" : "GB",
                static_cast<double>(usage.ru_maxrss) * 1024 / 1e6);
}

}  // namespace dxrun
