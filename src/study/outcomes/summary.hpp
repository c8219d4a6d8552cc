#pragma once

#include "study/outcomes/outcomes.hpp"

namespace dxrun {

// A table that sums up outcomes over the repetitions, as one of a preset's [[tables]] describes it.
class SummaryTable {
 public:
  explicit SummaryTable(Options& options);

  // Adds a quantity that the preset does not have, with its range.
  void show_range_of(const std::string& name) { ranges_.push_back(name); }
  // The table has no rows if none of its quantities exists. `key` is the setting to plot against.
  Table make(const Outcomes& outcomes, const std::string& key) const;

  std::vector<std::string> columns;  // names of quantities

 private:
  std::string heading_of(const std::string& name) const;
  Row cells_of(const Outcomes& outcomes, const std::string& name, const ArmResults& group,
               const Part& part, bool names_measures) const;

  Table blank_;
  std::string rows_;
  std::vector<std::string> ranges_;
  std::vector<std::string> plotted_;
  std::string compared_;
  bool medians_;
  std::map<std::string, std::string> headings_;
};

}  // namespace dxrun
