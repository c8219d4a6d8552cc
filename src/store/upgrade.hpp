#pragma once

#include <map>

#include "store/result_reader.hpp"

namespace dxrun {

// What is read in place of an older result's own parts. No other code knows of older formats.
struct Upgrade {
  std::map<std::string, Table> tables;                     // by path
  std::map<std::string, std::string> findings_attributes;  // by name
  std::string experiment;
};

Upgrade upgrade_format_1(const ResultReader& old);

}  // namespace dxrun
