#include "base/activity.hpp"

#include <cstdio>
#include <utility>

#include <sys/resource.h>

namespace dxrun {
namespace {

thread_local const Activity* innermost_activity = nullptr;

}  // namespace

Activity::Activity(std::string name)
    : name_{std::move(name)}, outer_{std::exchange(innermost_activity, this)} {}

Activity::~Activity() { innermost_activity = outer_; }

OutOfMemory::OutOfMemory(std::size_t bytes) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto size = static_cast<double>(bytes);
  std::snprintf(text_.data(), text_.size(),
                "Out of memory%s%.300s: another %.3g %s was refused, with up to %.0f MB in use",
                innermost_activity != nullptr ? " while " : "",
                innermost_activity != nullptr ? innermost_activity->name_.c_str() : "",
                size / (size < 1e9 ? 1e6 : 1e9), size < 1e9 ? "MB" : "GB",
                static_cast<double>(usage.ru_maxrss) * 1024 / 1e6);
}

}  // namespace dxrun
