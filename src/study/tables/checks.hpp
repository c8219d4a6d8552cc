#pragma once

#include <span>

#include "base/table.hpp"

// A table with the hint `checks` has a row for each check. The hint lists the columns that name it,
// `verdict` is "pass", "fail" or "undecided", or "skipped" for one that shows nothing and counts
// for nothing. `reason` says why.
namespace dxrun {

struct Check {
  std::string table;
  std::string name;
  std::string verdict;
  std::string reason;
};

std::vector<Check> checks_in(std::span<const Table> tables);
// The worst of theirs, or "pass" where there are none.
std::string overall_verdict(std::span<const Check> checks);

}  // namespace dxrun
