#include "search/symbolic/nearest_point.hpp"

#include <algorithm>
#include <cmath>

#include <Highs.h>

namespace dxrun {

struct NearestPoint::Solver : Highs {};

// The last variable is the largest element.
NearestPoint::NearestPoint(std::span<const double> low, std::span<const double> high,
                           int iterations)
    : solver_{std::make_unique<Solver>()},
      size_(low.size()),
      matters_(low.size()),
      iterations_{iterations} {
  solver_->setOptionValue("output_flag", false);
  solver_->setOptionValue("threads", 1);
  solver_->setOptionValue("solver", "simplex");
  solver_->setOptionValue("presolve", "off");
  solver_->addVars(size_, low.data(), high.data());
  solver_->addCol(1, 0, kHighsInf, 0, nullptr, nullptr);
  std::vector<HighsInt> starts;
  std::vector<HighsInt> columns;
  std::vector<double> values;
  for (int i = 0; i < size_; ++i) {
    for (const double sign : {1, -1}) {
      if ((sign > 0 ? high[i] : low[i]) == 0) continue;
      starts.push_back(static_cast<HighsInt>(columns.size()));
      columns.insert(columns.end(), {i, size_});
      values.insert(values.end(), {-sign, 1});
    }
  }
  const std::vector<double> zeros(starts.size());
  const std::vector<double> unbounded(starts.size(), kHighsInf);
  solver_->addRows(static_cast<HighsInt>(starts.size()), zeros.data(), unbounded.data(),
                   static_cast<HighsInt>(values.size()), starts.data(), columns.data(),
                   values.data());
}

NearestPoint::~NearestPoint() = default;

void NearestPoint::require(std::span<const double> row, double least) {
  constexpr double kNegligible = 1e-8;  // HiGHS drops what is smaller
  std::vector<HighsInt> columns;
  std::vector<double> values;
  for (int i = 0; i < size_; ++i) {
    if (!(std::abs(row[i]) > kNegligible)) continue;
    matters_[i] = true;
    columns.push_back(i);
    values.push_back(row[i]);
  }
  solver_->addRow(least, kHighsInf, static_cast<HighsInt>(values.size()), columns.data(),
                  values.data());
}

std::optional<std::vector<double>> NearestPoint::solve() {
  if (iterations_ <= 0) return std::nullopt;
  solver_->setOptionValue("simplex_iteration_limit", iterations_);
  solver_->run();
  iterations_ -= std::max<int>(solver_->getInfo().simplex_iteration_count, 1);
  if (solver_->getModelStatus() != HighsModelStatus::kOptimal) return std::nullopt;
  auto change = solver_->getSolution().col_value;
  change.pop_back();
  for (int i = 0; i < size_; ++i) change[i] = matters_[i] ? change[i] : 0;
  return change;
}

}  // namespace dxrun
