#include "base/error.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace dxrun {

InputError::InputError(std::vector<std::string> problems)
    : std::runtime_error{join(problems, "\n")}, problems_{std::move(problems)} {}

void Problems::add(std::string problem) {
  if (std::ranges::find(list_, problem) == list_.end()) list_.push_back(std::move(problem));
}

void Problems::throw_if_any() const {
  if (!empty()) throw InputError{list_};
}

}  // namespace dxrun
