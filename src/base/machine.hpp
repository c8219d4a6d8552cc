#pragma once

#include <fstream>
#include <string>
#include <string_view>

namespace dxrun {

// The value on the first line that starts with `key`, in a file of /proc.
inline std::string proc_entry(const std::string& file, std::string_view key) {
  std::ifstream lines{"/proc/" + file};
  for (std::string line; std::getline(lines, line);) {
    const auto value = line.find_first_not_of(" \t:", key.size());
    if (line.starts_with(key) && value != std::string::npos) return line.substr(value);
  }
  return "";
}

inline std::string cpu_name() {
  const auto name = proc_entry("cpuinfo", "model name");
  return name.empty() ? "unknown" : name;
}

// The most memory that this program has held. getrusage() would count that of its launcher too.
inline double peak_bytes() { return 1024 * std::stod("0" + proc_entry("self/status", "VmHWM")); }

}  // namespace dxrun
