#include "study/corruptions.hpp"

#include <fmt/format.h>

#include "config/python_class.hpp"
#include "config/toml.hpp"

namespace dxrun {

CorruptionList::ByKind CorruptionList::read(Options& options, const std::string& key,
                                            const std::string& usual) {
  ByKind lists;
  options.supply(key, *parse_toml("list = " + usual, "").find("list"));
  for (auto* table : options.tables(key)) {
    const auto mutator = mutators().make(*table, {}, {}, Mode::kSound);
    if (!mutator) continue;
    if (mutator->load) mutator->load(*table);
    const auto name = plug_in_name(table->resolved());
    auto& list = lists[mutator->reword ? InputKind::kText : InputKind::kImage];
    for (const double severity : mutator->parameters)
      list.push_back({fmt::format("{} {:g}", name, severity), mutator->apply, severity});
  }
  return lists;
}

CorruptionList::CorruptionList(Options& study, std::string key, const std::string& usual)
    : key_{std::move(key)}, given_{read(study, key_, usual)} {
  constexpr std::size_t kMostCorruptions = 1000;
  if (of(InputKind::kImage).size() > kMostCorruptions)
    study.reject(key_, "make more than 1,000 conditions");
  Options defaults{Value{}, "", study.problems()};
  usual_ = read(defaults, key_, usual);
}

void CorruptionList::require_fit(const InputSpace& space, Options& study) const {
  for (const auto& [kind, list] : given_) {
    const bool is_usual =
        std::ranges::equal(list, usual_.at(kind), {}, &Corruption::name, &Corruption::name);
    if (kind == space.kind || (is_usual && (space.features || given_.contains(space.kind))))
      continue;
    study.reject(key_, "{} is for {}, and the inputs are {}", list.front().name,
                 traits_of(kind).plural, space.traits().plural);
  }
}

std::span<const Corruption> CorruptionList::of(InputKind kind) const {
  return given_.contains(kind) ? given_.at(kind) : std::span<const Corruption>{};
}

}  // namespace dxrun
