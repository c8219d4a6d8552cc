#pragma once

#include <map>

#include "config/options.hpp"
#include "model/output.hpp"

namespace dxrun {

// The table [study.limits]. docs/gate.md gives the reasons for the defaults.
class GateLimits {
 public:
  explicit GateLimits(Options& options);

  // Refuses a limit that was changed, and that does not apply to such outputs.
  void require_fit(OutputSpec output, Options& study) const;
  // Without those that do not apply.
  GateLimits for_output(OutputSpec output) const;

  // In percent. It gives nothing for a check that is not made.
  std::optional<double> operator[](const std::string& check) const;
  // The factor on the limits of corrupted inputs.
  double corrupted() const { return corrupted_; }
  // The checks that apply, and that the user has turned off.
  std::vector<std::string> turned_off() const;

 private:
  std::map<std::string, std::optional<double>> limits_;
  double corrupted_;
};

}  // namespace dxrun
