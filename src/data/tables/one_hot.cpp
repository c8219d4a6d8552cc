#include <algorithm>
#include <map>
#include <utility>

#include "base/ranges.hpp"
#include "data/tables/features.hpp"

namespace dxrun {
namespace {

using Columns = std::vector<std::uint32_t>;
constexpr std::string_view kNameSeparators = "_=:. ";

class GroupFinder {
 public:
  explicit GroupFinder(const Dataset& table)
      : features_{*table.space().features},
        ones_(features_.size()),
        is_open_(to_vector(features_, &Feature::is_plain)),
        last_try_(table.size()) {
    for (std::uint32_t row = 0; row < table.size(); ++row) {
      for (const auto& [i, value] : table.space().entries(table.encoded(row))) {
        if (value != 1) is_open_[i] = false;
        if (is_open_[i]) ones_[i].push_back(row);
      }
    }
  }

  OneHotGroups run() && {
    for (std::uint32_t first = 0; first < features_.size(); ++first) {
      Columns run;
      start_try();
      for (auto i = first; i < features_.size() && is_open_[i] && !ones_[first].empty(); ++i) {
        if (!add_rows(i)) break;
        run.push_back(i);
        if (covered_ < last_try_.size()) continue;
        keep(with_empty_neighbours(run));
        break;
      }
    }
    find_by_names();
    find_exclusive_neighbours();
    std::ranges::sort(groups_);
    return std::move(groups_);
  }

 private:
  // A level's own name may hold separators, so each start of a name is tried, the shortest first.
  void find_by_names() {
    std::map<std::string, Columns> by_start;
    for (std::uint32_t i = 0; i < features_.size(); ++i) {
      const auto& name = features_[i].name;
      for (std::size_t at = 0; is_open_[i] && at < name.size(); ++at) {
        if (kNameSeparators.find(name[at]) != std::string_view::npos)
          by_start[name.substr(0, at + 1)].push_back(i);
      }
    }
    for (auto& [start, columns] : by_start) {
      std::erase_if(columns, [&](auto i) { return !is_open_[i]; });
      start_try();
      if (!std::ranges::all_of(columns, [&](auto i) { return add_rows(i); })) continue;
      const auto used = std::ranges::count_if(columns, [&](auto i) { return !ones_[i].empty(); });
      if (used > 1 || covered_ == last_try_.size()) keep(columns);
    }
  }

  void find_exclusive_neighbours() {
    // Independent columns that should meet in so many rows never do so once in 1,000 tables.
    constexpr std::size_t kTellingRows = 7;
    for (std::uint32_t first = 0; first < features_.size(); ++first) {
      Columns run;
      start_try();
      for (auto i = first; i < features_.size() && is_open_[i]; ++i) {
        const bool tells = covered_ * ones_[i].size() >= kTellingRows * last_try_.size();
        if ((i > first && !tells) || !add_rows(i)) break;
        run.push_back(i);
      }
      keep(run);
    }
  }

  void start_try() {
    ++try_;
    covered_ = 0;
  }

  // False where some row would have a second 1.
  bool add_rows(std::uint32_t column) {
    covered_ += ones_[column].size();
    return std::ranges::all_of(
        ones_[column], [&](auto row) { return std::exchange(last_try_[row], try_) != try_; });
  }

  // Up to the last separator that all their names share.
  std::string shared_start(const Columns& columns) const {
    auto start = features_[columns.front()].name;
    for (const auto i : columns)
      start.erase(std::ranges::mismatch(start, features_[i].name).in1, start.end());
    return start.substr(0, start.find_last_of(kNameSeparators) + 1);
  }

  Columns with_empty_neighbours(Columns run) const {
    const auto start = shared_start(run);
    const auto fits = [&](std::size_t i) {
      return i < features_.size() && is_open_[i] && ones_[i].empty() && !start.empty() &&
             features_[i].name.starts_with(start);
    };
    while (fits(run.back() + 1)) run.push_back(run.back() + 1);
    while (fits(run.front() - 1)) run.insert(run.begin(), run.front() - 1);
    return run;
  }

  void keep(const Columns& group) {
    if (group.size() < 2) return;
    for (const auto i : group) is_open_[i] = false;
    groups_.push_back(group);
  }

  const std::vector<Feature>& features_;
  std::vector<std::vector<std::uint32_t>> ones_;  // the rows in which each column is 1
  std::vector<bool> is_open_;                     // binary, and in no group yet
  std::vector<std::size_t> last_try_;             // in which each row had a 1
  std::size_t try_ = 0;
  std::size_t covered_ = 0;
  OneHotGroups groups_;
};

}  // namespace

OneHotGroups find_one_hot_groups(const Dataset& table) { return GroupFinder{table}.run(); }

}  // namespace dxrun
