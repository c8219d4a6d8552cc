#include "study/gate/slices.hpp"

#include <fmt/format.h>

#include "input/units.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kMostValuesOfColumn = 50;
// In a wider table nearly all rows have a 0, which is stored as nothing, in each column.
constexpr std::size_t kMostDenseColumns = 1000;

std::vector<std::pair<std::uint32_t, float>> cells_of(const Dataset& data, std::uint32_t row) {
  const auto& space = data.space();
  if (space.shape.size() > kMostDenseColumns) return space.entries(data.encoded(row));
  std::vector<std::pair<std::uint32_t, float>> cells;
  for (const float held : space.decode(data.encoded(row))) cells.emplace_back(cells.size(), held);
  return cells;
}

std::string group_name(const Feature& feature, float held) {
  if (feature.is_gap(held)) return feature.name + " is missing";
  return fmt::format("{} = {}", feature.name, to_text(feature.value_of(held)));
}

}  // namespace

std::vector<Slice> class_slices(const Subset& inputs, OutputSpec output, const InputSpace& space) {
  struct Counts {
    double given = 0;
    double lost = 0;
    double gained = 0;
    double net = 0;  // of all changes, in the candidate's favour
    std::map<int, double> lost_to;
  };
  const NearTies ties{inputs};
  std::map<int, Counts> by_class;
  for (const auto* input : inputs) {
    for (const int own : input->given) ++by_class[own].given;
    for (const auto& change : input->changes) {
      const double weight = ties.weight(change);
      by_class[change.from].lost += weight;
      by_class[change.from].lost_to[change.to] += weight;
      --by_class[change.from].net;
      by_class[change.to].gained += weight;
      ++by_class[change.to].net;
    }
  }
  by_class.erase(Change::kNoTag);
  const bool tags = !output.has_classes();
  const bool is_named = !tags || (space.classes && space.classes->size() == output.size);
  const auto name_of = [&](int index) {
    return is_named ? class_text(space, static_cast<float>(index)) : std::to_string(index);
  };
  std::vector<Slice> slices;
  for (const auto& [index, counts] : by_class) {
    const auto name = (tags ? "tag " : "class ") + name_of(index);
    const auto inputs_of = [&, name = name_of(index)](const char* model) {
      return fmt::format("the inputs that the {} {} {}", model, tags ? "tags as" : "calls", name);
    };
    const auto commonest =
        std::ranges::max_element(counts.lost_to, {}, [](const auto& one) { return one.second; });
    const bool has_one_rival =
        !tags && output.size > 2 && counts.lost > 0 && 2 * commonest->second > counts.lost;
    if (counts.given > 0) {
      slices.push_back({name, inputs_of("reference"), counts.given, counts.lost,
                        has_one_rival ? ", mostly to " + name_of(commonest->first) : ""});
    }
    if (const double count = counts.given + counts.net; count > 0)
      slices.push_back({name, inputs_of("candidate"), count, counts.gained, "", true});
  }
  return slices;
}

std::vector<Group> groups_of(const Agreements& inputs, const Dataset& data) {
  const auto& space = data.space();
  if (space.kind != InputKind::kTable) return {};
  const auto& features = *space.features;
  const auto most_values = std::min(kMostValuesOfColumn, inputs.size() / 3);
  std::vector<std::map<float, Subset>> columns(features.size());
  std::vector<bool> is_numeric(features.size());
  for (const auto& input : inputs) {
    for (const auto& [i, held] : cells_of(data, input.row)) {
      const auto& feature = features[i];
      if ((is_numeric[i] && !feature.is_gap(held)) || (feature.one_hot >= 0 && held == 0)) continue;
      columns[i][held].push_back(&input);
      if (feature.is_category() || columns[i].size() <= most_values) continue;
      is_numeric[i] = true;
      std::erase_if(columns[i], [&](const auto& one) { return !feature.is_gap(one.first); });
    }
  }
  std::vector<Group> groups;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    for (auto& [held, members] : columns[i]) {
      if (members.size() < inputs.size())
        groups.push_back({group_name(features[i], held), std::move(members)});
    }
  }
  // The level that was dropped from one-hot columns is a group too.
  for (const auto& one_hot : space.one_hot_groups()) {
    if (!features[one_hot.front()].optional) continue;
    Group rest{fmt::format("none of {} to {}", features[one_hot.front()].name,
                           features[one_hot.back()].name)};
    for (const auto& input : inputs) {
      const auto row = space.decode(data.encoded(input.row));
      if (std::ranges::all_of(one_hot, [&](std::uint32_t i) { return row[i] == 0; }))
        rest.members.push_back(&input);
    }
    if (!rest.members.empty()) groups.push_back(std::move(rest));
  }
  return groups;
}

}  // namespace dxrun
