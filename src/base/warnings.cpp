#include "base/warnings.hpp"

#include <algorithm>
#include <utility>

namespace dxrun {
namespace {

std::vector<std::string> pending_warnings;

}  // namespace

void warn(std::string text) {
  constexpr std::size_t kMostWarnings = 20;  // a folder may hold a million files with one flaw
  if (pending_warnings.size() > kMostWarnings) return;
  text.insert(0, "warning: ");
  if (std::ranges::count(pending_warnings, text) > 0) return;
  pending_warnings.push_back(pending_warnings.size() < kMostWarnings
                                 ? std::move(text)
                                 : "warning: further warnings are left out");
}

std::vector<std::string> take_warnings() { return std::exchange(pending_warnings, {}); }

}  // namespace dxrun
