#include "study/criteria/ordered_pools.hpp"

namespace dxrun {
namespace {

// Rows past the pool's own stand for `moved`, two for each seed.
PoolRows rows_of_kind(const InputPool& seeds, PoolKind kind, std::span<const BoundaryInputs> moved,
                      const FaultClusters* clusters, Rng rng) {
  constexpr std::size_t kSeedsPerRepeated = 20;
  auto rows = indices_below<std::uint32_t>(seeds.originals);
  const auto repeated = std::max<std::size_t>(rows.size() / kSeedsPerRepeated, 1);
  for (auto& row : rows) {
    const auto* own = row < moved.size() ? &moved[row] : nullptr;
    const std::uint32_t first_moved = seeds.inputs.size() + (2 * static_cast<std::size_t>(row));
    if (kind == PoolKind::kShifted && row % 2 == 1) {
      row = seeds.shifted(row);
    } else if (kind == PoolKind::kRedundant && row >= (rows.size() + 1) / 2) {
      row = seeds.repeat(rng.below(repeated), 0.5F, rng);
    } else if (kind == PoolKind::kUncertain && own != nullptr && !own->uncertain.empty()) {
      row = first_moved;
    } else if (kind == PoolKind::kConfident && own != nullptr && !own->confident.empty()) {
      row = first_moved + 1;
    }
  }
  if (kind == PoolKind::kNatural) return rows;
  std::erase_if(rows, [&](std::uint32_t row) {
    return kind == PoolKind::kClustered && clusters->contains(seeds.seeds[row]) &&
           clusters->at(seeds.seeds[row]) < 0;
  });
  return to_vector(rng.sample(rows.size(), rows.size()), [&](auto place) { return rows[place]; });
}

}  // namespace

OrderedPools ordered_pools(InputPool seeds, std::span<const PoolKind> kinds, Rng rng,
                           std::span<const BoundaryInputs> moved, const FaultClusters* clusters) {
  const auto given = std::make_shared<const InputPool>(std::move(seeds));
  auto used = indices_below<std::uint32_t>(given->originals);
  std::map<std::uint32_t, std::uint32_t> places;
  std::vector<PoolRows> pools;
  for (const auto kind : kinds) {
    pools.push_back(rows_of_kind(*given, kind, moved, clusters, rng.stream(name_of(kind))));
    for (auto& row : pools.back()) {
      if (row < given->originals) continue;
      const auto [place, is_new] = places.try_emplace(row, used.size());
      if (is_new) used.push_back(row);
      row = place->second;
    }
  }
  const auto own = given->inputs.size();
  const auto source = [own](std::uint32_t row) { return row < own ? row : (row - own) / 2; };
  const auto load = [=](std::size_t place) {
    const auto row = used[place];
    if (row < own) return given->inputs.encoded(row);
    return (row - own) % 2 == 0 ? moved[source(row)].uncertain : moved[source(row)].confident;
  };
  const auto truths = to_vector(used, [&](auto row) { return given->inputs.value(source(row)); });
  return {{Dataset{given->inputs.space(), truths, load, ""},
           to_vector(used, [&](auto row) { return given->seeds[source(row)]; }), given->originals},
          pools};
}

}  // namespace dxrun
