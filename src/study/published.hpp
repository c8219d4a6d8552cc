#pragma once

#include "study/arm.hpp"
#include "study/statistics.hpp"

namespace dxrun {

// The one rule: a published value matches if it lies within the range of our repetitions, or
// within a tenth of itself from their mean. For a percentage the tenth is of its distance to the
// nearer of 0 and 100, so that 99% does not match 97%. A mean that rounds to it matches too.
bool matches(double published, const Sample& ours, bool percentage);

// One published table, from configs/published/, for one domain.
class Published {
 public:
  Published() = default;
  // Reads the study's `published` option.
  Published(Options& study, const Domain& domain);

  std::string content() const;
  // How the arm departs from the published set-up.
  std::vector<std::string> departures(const Arm& arm) const;
  // Notes on the source, and on why arms are not comparable with it.
  std::vector<std::string> notes(std::span<const Arm> arms) const;

  // `keys` pick the value together with the arm's settings.
  std::optional<double> value(const Arm& arm, const std::string& quantity,
                              const Row& keys = {}) const;
  // The columns `published` and `verdict`, or none if nothing is published. Times, which depend on
  // the hardware, are never comparable.
  Row compare(const Arm& arm, const std::string& quantity, const Row& keys, const Sample& ours,
              bool comparable = true) const;

  // The same as value(), with NaN where there is none.
  double number(const Arm& arm, const std::string& quantity, const Row& keys = {}) const {
    return value(arm, quantity, keys).value_or(kNoValue);
  }

 private:
  const Value* find(const Arm& arm, const std::string& quantity, const Row& keys) const;

  std::string source_;
  Value table_;
  std::string domain_departure_;
};

}  // namespace dxrun
