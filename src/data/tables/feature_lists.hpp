#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace dxrun {

// Rows that each list the binary features that they have, one name a line, as Drebin's files do.
class FeatureLists {
 public:
  // Throws an InputError that names `file`.
  void add(std::string bytes, const std::string& file);

  // Each name that was seen, with the number that rows() give it.
  const std::unordered_map<std::string, std::uint32_t>& numbers() const { return numbers_; }
  const std::vector<std::vector<std::uint32_t>>& rows() const { return rows_; }
  std::vector<std::string> sorted_names() const;

 private:
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::vector<std::vector<std::uint32_t>> rows_;  // each ascending, without repeats
};

}  // namespace dxrun
