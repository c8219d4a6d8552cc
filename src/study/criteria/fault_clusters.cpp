#include "study/criteria/fault_clusters.hpp"

#include <cmath>

#include "config/options.hpp"
#include "data/formats/csv.hpp"
#include "data/formats/numbers.hpp"

namespace dxrun {

FaultClusters read_fault_clusters(const fs::path& path) {
  constexpr std::size_t kMostBytes = 100'000'000;
  const Csv csv{read_maybe_gzipped(path, kMostBytes), path.string(), {}};
  const auto index = csv.column("index");
  const auto cluster = csv.column("cluster");
  const char decimal = csv.decimal_mark({index, cluster});
  FaultClusters clusters;
  for (std::size_t row = 0; row < csv.rows(); ++row) {
    const auto whole = [&](std::size_t column, int least) {
      const auto number = parse_number(csv.cell(row, column), decimal);
      if (!number || *number != std::floor(*number) || *number < least || *number > kLargest) {
        throw InputError{csv.describe(row, column) + ": must be a whole number from " +
                         std::to_string(least)};
      }
      return static_cast<std::int64_t>(*number);
    };
    if (!clusters.emplace(whole(index, 0), whole(cluster, -1)).second)
      throw InputError{csv.describe(row, index) + ": is listed twice"};
  }
  if (clusters.empty()) throw InputError{path.string() + ": lists no inputs"};
  return clusters;
}

}  // namespace dxrun
