#pragma once

#include <map>
#include <span>

#include "config/options.hpp"
#include "study/analysis/statistics.hpp"

namespace dxrun {

// A measure or an order, with its values on the units that intervals are taken over.
struct Contender {
  std::string name;
  Sample values;
};

// Sets one measure or order against all the others, in each comparison that a study makes.
class Leads {
 public:
  using IntervalOf = Interval (*)(const Sample&, std::size_t tests);

  Leads(std::string tested, IntervalOf interval)
      : tested_{std::move(tested)}, interval_{interval} {}

  // For Study::prepare.
  static void require_among(const std::string& tested, const std::vector<std::string>& names,
                            Options& study);

  void add(const Row& label, std::span<const Contender> all);
  // Appends the tables `standing` and `leads`, where anything was compared.
  void report(std::vector<Table>& tables, std::vector<std::string>& sentences) const;

 private:
  std::string tested_;
  IntervalOf interval_;
  Table standing_;
  Table leads_;
  std::size_t times_behind_ = 0;
  std::map<std::string, bool> was_ahead_;  // by rival
};

}  // namespace dxrun
