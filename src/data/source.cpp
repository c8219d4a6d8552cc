#include "data/source.hpp"

#include "data/labels/labels.hpp"
#include "data/rows.hpp"

namespace dxrun {

Source::Source(Options& split, InputSpace space, const Catalogue& catalogue)
    : space_{std::move(space)},
      files_{std::make_shared<const SplitFiles>(split, space_.kind, catalogue)} {
  if (!space_.format)
    space_.format = std::make_shared<const InputFormat>(InputFormat{{space_.shape}});
}

bool Source::found() const {
  const auto& labels = files_->labels;
  return files_->data.found() || (labels && labels->found());
}

const std::string& Source::prefix() const {
  const auto& labels = files_->labels;
  return labels ? labels->prefix() : files_->data.prefix();
}

Dataset Source::read() const {
  const auto& split = *files_;
  auto rows = open_rows(split, *space_.format);
  // The other splits may never be needed, so their text must not stay in memory.
  space_.format->tables.clear();
  const auto [first, end] = split.rows.value_or(std::array<std::size_t, 2>{0, rows.count});
  if (end > rows.count) {
    throw InputError{"{}there are only {} rows", split.prefix("rows"), rows.count};
  }
  Selection selection{first, end, split.share, std::vector(rows.count, Dataset::kUnlabelled),
                      std::move(rows.names)};
  Problems problems;
  if (!rows.labels.rows.empty()) {
    problems.attempt([&] { selection.truths = to_truths(rows.labels, space_); }, prefix());
  }
  Dataset data{space_};
  problems.attempt([&] { data = rows.load(space_, selection); }, split.data.prefix());
  problems.throw_if_any();
  if (data.size() == 0) throw InputError{split.prefix("share") + "leaves no rows; widen it"};
  return data;
}

}  // namespace dxrun
