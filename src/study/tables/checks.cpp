#include "study/tables/checks.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace dxrun {

std::vector<Check> checks_in(std::span<const Table> tables) {
  std::vector<Check> checks;
  for (const auto& table : tables) {
    const auto hint = std::ranges::find(table.hints, "checks", &Field::name);
    for (std::size_t row = 0; hint != table.hints.end() && row < table.rows(); ++row) {
      std::vector<std::string> parts;
      for (const auto& key : split(to_text(hint->value), '\n')) {
        const auto* column = table.find(key);
        if (column == nullptr) throw InputError{"the table " + table.name + " is damaged"};
        parts.push_back(to_text(column->at(row)));
      }
      checks.push_back(
          {table.name, join(parts, ", "), table.texts("verdict")[row], table.texts("reason")[row]});
    }
  }
  return checks;
}

std::string overall_verdict(std::span<const Check> checks) {
  for (const auto* verdict : {"fail", "undecided"}) {
    if (std::ranges::count(checks, verdict, &Check::verdict) > 0) return verdict;
  }
  return "pass";
}

}  // namespace dxrun
