#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace dxrun {

// Something the user gave us is wrong. Commands exit with status 2 on it.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& problem) : InputError{std::vector{problem}} {}
  explicit InputError(std::vector<std::string> problems);
  template <class First, class... Rest>
  InputError(fmt::format_string<const First&, const Rest&...> format, const First& first,
             const Rest&... rest)
      : InputError{fmt::format(format, first, rest...)} {}
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  std::vector<std::string> problems_;
};

// Collects what is wrong with the input, so that all of it is reported at once and each thing once.
class Problems {
 public:
  void add(std::string problem);
  template <class First, class... Rest>
  void add(fmt::format_string<const First&, const Rest&...> format, const First& first,
           const Rest&... rest) {
    add(fmt::format(format, first, rest...));
  }
  bool empty() const { return list_.empty(); }
  const std::vector<std::string>& list() const { return list_; }
  void throw_if_any() const;

  // Runs `action` and records its InputError behind `prefix`. Returns whether it succeeded.
  template <class Action>
  bool attempt(Action&& action, const std::string& prefix = "") {
    try {
      std::forward<Action>(action)();
      return true;
    } catch (const InputError& error) {
      for (const auto& problem : error.problems()) add(prefix + problem);
      return false;
    }
  }

 private:
  std::vector<std::string> list_;
};

// For input that can be read, but perhaps not as its owner means. A run keeps rank 0's warnings
// with its tables, and each process prints those that are left as it ends. Each text counts once.
void warn(std::string text);
// Those given since the last call, each behind "warning: ".
std::vector<std::string> take_warnings();

}  // namespace dxrun
