#include "study/replication/verdict.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "store/format.hpp"

namespace dxrun {
namespace {

constexpr auto kArmMark = "(arm)";
constexpr auto kVerdictMark = "(verdict)";  // one that stands whatever the numbers are

Row judged_row(const Experiment& experiment, const Table& table, std::size_t index,
               const std::string& compared) {
  const auto& published = experiment.published;
  Row row;
  for (const auto& column : table.columns) row.emplace_back(column.name, column.at(index));
  const auto marked = std::ranges::find(experiment.arms, table.texts(kArmMark)[index], &Arm::name);
  if (marked == experiment.arms.end()) return row;
  const auto& arm = *marked;
  // A time from other hardware gets no verdict, but stands beside ours.
  for (const auto& column : table.columns) {
    if (const auto time = published.value(arm, column.name, row);
        time && is_timing(column.name) && column.name != compared)
      row.emplace_back("published_" + column.name, *time);
  }
  const auto quantity =
      table.find("quantity") != nullptr ? table.texts("quantity")[index] : compared;
  const auto theirs = published.value(arm, quantity, row);
  if (!theirs) return table.name == kPublishedTable ? Row{} : row;
  std::string verdict = table.number(compared, index) == *theirs ? "matches" : "differs";
  if (table.find(compared + "_min") != nullptr) {
    const Spread ours{table.number(compared, index), table.number(compared + "_min", index),
                      table.number(compared + "_max", index)};
    if (matches(*theirs, ours, published.is_percentage(arm, quantity, row))) verdict = "matches";
    if (scatters_too_widely(*theirs, ours)) verdict = "inconclusive";
  }
  if (const auto& fixed = table.texts(kVerdictMark)[index]; !fixed.empty()) verdict = fixed;
  if (published.is_our_method(arm) && verdict != "not comparable") verdict = "not scored";
  if (is_timing(quantity) || !published.departures(arm).empty()) verdict = "not comparable";
  return row + Row{{"published", *theirs}, {"verdict", verdict}};
}

}  // namespace

bool matches(double published, const Spread& ours, bool percentage) {
  const double scale = percentage ? std::min(published, 100 - published) : std::abs(published);
  const auto text = fmt::format("{}", published);
  const auto point = text.find('.');
  const double last_digit = std::pow(0.1, point == std::string::npos ? 2 : text.size() - point - 1);
  return std::abs(ours.mean - published) <= std::max(scale / 10, last_digit / 2) ||
         (ours.least <= published && published <= ours.most);
}

bool scatters_too_widely(double published, const Spread& ours) {
  return ours.most - ours.least > std::abs(published) / 2 && ours.least <= published &&
         published <= ours.most;
}

Row compared_columns(const Arm& arm, const std::string& name, const Sample& sample,
                     bool comparable) {
  // A mean over the lucky repetitions alone must not pass for a match.
  const auto count = without_gaps(sample).size();
  const auto* verdict = count > 0 && count < sample.size() ? "inconclusive" : "";
  return mean_and_range(name, sample) +
         Row{{kArmMark, arm.name}, {kVerdictMark, comparable ? verdict : "not comparable"}};
}

Row exact_comparison(const Arm& arm, bool comparable) {
  return {{kArmMark, arm.name}, {kVerdictMark, comparable ? "" : "not comparable"}};
}

void compare_with_published(const Experiment& experiment, std::vector<Table>& tables) {
  for (auto& table : tables) {
    const auto compared = std::ranges::find(table.hints, "compared", &Field::name);
    if (compared != table.hints.end() && !experiment.published.source().empty()) {
      Table judged;
      for (std::size_t i = 0; i < table.rows(); ++i) {
        if (const auto row = judged_row(experiment, table, i, to_text(compared->value));
            !row.empty())
          judged.add(row);
      }
      table.columns = std::move(judged.columns);
      std::ranges::move(experiment.published.notes(experiment.arms),
                        std::back_inserter(table.notes));
    }
    std::erase_if(table.columns, [](const Column& column) {
      return column.name == kArmMark || column.name == kVerdictMark;
    });
  }
  std::erase_if(tables, [](const Table& table) {
    return table.name == kPublishedTable && table.find("published") == nullptr;
  });
}

}  // namespace dxrun
