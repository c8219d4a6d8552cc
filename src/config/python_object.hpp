#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

#include "base/bytes.hpp"

namespace dxrun {

// An object of python/dxrun/worker/, which lives in a process of the user's own Python beside this
// one. Its methods take bytes. What they raise is thrown as an InputError, with the traceback.
class PythonObject {
 public:
  using Arguments = std::initializer_list<std::string_view>;

  // Starts the process, once.
  static const PythonObject& worker();

  explicit PythonObject(std::uint64_t number) : number_{number} {}
  PythonObject(const PythonObject&) = delete;
  PythonObject& operator=(const PythonObject&) = delete;
  ~PythonObject();

  Bytes call(const char* method, Arguments arguments = {}) const {
    return std::move(call_for_parts(method, arguments).at(0));
  }
  // For a method that gives a tuple.
  std::vector<Bytes> call_for_parts(const char* method,
                                    const std::vector<std::string_view>& arguments) const;
  // For a method that gives another such object.
  std::shared_ptr<const PythonObject> make(const char* method, Arguments arguments = {}) const;

 private:
  std::uint64_t number_;
};

template <class Number>
std::string_view view_of(std::span<const Number> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

inline Bytes joined_bytes(std::span<const std::vector<float>> rows) {
  Bytes all;
  for (const auto& row : rows) all += view_of<float>(row);
  return all;
}

}  // namespace dxrun
