#include "base/error.hpp"

#include "base/ranges.hpp"
#include "base/text.hpp"

namespace dxrun {
namespace {

std::vector<std::string> pending_warnings;

}  // namespace

InputError::InputError(std::vector<std::string> problems)
    : std::runtime_error{join(problems, "\n")}, problems_{std::move(problems)} {}

void Problems::add(std::string problem) {
  if (!contains(list_, problem)) list_.push_back(std::move(problem));
}

void Problems::throw_if_any() const {
  if (!empty()) throw InputError{list_};
}

void warn(std::string text) {
  constexpr std::size_t kMostWarnings = 20;  // a folder may hold a million files with one flaw
  if (pending_warnings.size() > kMostWarnings) return;
  text.insert(0, "warning: ");
  if (contains(pending_warnings, text)) return;
  pending_warnings.push_back(pending_warnings.size() < kMostWarnings
                                 ? std::move(text)
                                 : "warning: further warnings are left out");
}

std::vector<std::string> take_warnings() { return std::exchange(pending_warnings, {}); }

}  // namespace dxrun
