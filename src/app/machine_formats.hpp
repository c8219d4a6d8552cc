#pragma once

#include <span>

#include "base/table.hpp"

// One document for all of a result's tables, for other programs to read.
namespace dxrun {

std::string as_json(std::span<const Table> tables, const std::string& stand_in_note);
// A test case for each check. Throws an InputError where no table holds checks.
std::string as_junit(std::span<const Table> tables, const std::string& stand_in_note);

}  // namespace dxrun
