#include "search/fuzzing/mutator_list.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/python_class.hpp"
#include "data/input_kind.hpp"

namespace dxrun {

MutatorList::MutatorList(Options& generator, const std::string& usual, const InputSpace& space,
                         Mode mode) {
  const bool fits = takes_only({InputKind::kImage}, space, generator, R"(use "tensorfuzz")");
  read_mutators(generator, "generator", usual, mode, [&](Options& options, auto mutator) {
    const double weight = options.number("weight", 1, kPositive, "how often it is drawn");
    if (mutator->reword) options.reject("name", R"(is for texts, in the constraint "words")");
    if (fits) mutator->check(options, "file", space.shape);
    entries_.push_back({plug_in_name(options.resolved()), std::move(mutator), weight});
  });
}

std::optional<std::uint32_t> MutatorList::choose(
    Rng& rng, const std::function<bool(std::size_t)>& allowed) const {
  double left = 0;
  for (std::size_t i = 0; i < size(); ++i) left += allowed(i) ? entries_[i].weight : 0;
  left *= rng.uniform(0, 1);
  std::optional<std::uint32_t> chosen;
  for (std::uint32_t i = 0; i < size() && left >= 0; ++i) {
    if (!allowed(i)) continue;
    chosen = i;
    left -= entries_[i].weight;
  }
  return chosen;
}

Mutation MutatorList::draw(std::uint32_t index, Rng& rng) const {
  const auto parameter = rng.below(entries_[index].mutator->parameters.size());
  const auto key = kind(index) == Mutator::Kind::kRandom ? rng.next() : 0;
  return {index, static_cast<std::uint32_t>(parameter), static_cast<std::uint32_t>(key)};
}

std::vector<Mutation> MutatorList::all(Rng& rng) const {
  std::vector<Mutation> mutations;
  for (std::uint32_t index = 0; index < size(); ++index) {
    for (std::uint32_t i = 0; i < entries_[index].mutator->parameters.size(); ++i)
      mutations.emplace_back(draw(index, rng)).parameter = i;
  }
  return mutations;
}

Encoded MutatorList::apply(const Search& search, const Mutation& mutation,
                           const Encoded& image) const {
  const auto& space = search.space();
  const auto& mutator = *entries_[mutation.mutator].mutator;
  auto mutant =
      mutator.apply(image, space.shape, mutator.parameters[mutation.parameter], Rng{mutation.key});
  if (!search.constraint().radius()) return mutant;
  auto x = space.decode(mutant);
  search.settle(x);
  return space.encode(x);
}

std::vector<MutationStep> MutatorList::named(std::span<const Mutation> mutations) const {
  std::vector<MutationStep> steps;
  for (const auto& [index, parameter, key] : mutations)
    steps.push_back({entries_[index].name, entries_[index].mutator->parameters[parameter], key});
  return steps;
}

std::size_t MutatorList::place_of(const Mutation& mutation) const {
  std::size_t place = mutation.parameter;
  for (const auto& earlier : std::span{entries_}.first(mutation.mutator))
    place += earlier.mutator->parameters.size();
  return place;
}

std::vector<std::string> MutatorList::never_within_bound(std::span<const MutatorFate> fates) const {
  constexpr std::size_t kMostListed = 6;
  std::vector<std::string> unused;
  for (std::size_t place = 0; const auto& entry : entries_) {
    std::vector<std::string> values;
    for (const double value : entry.mutator->parameters) {
      if (place < fates.size() && fates[place] == MutatorFate::kOutOfBound)
        values.push_back(fmt::format("{:g}", value));
      ++place;
    }
    if (values.size() > kMostListed)
      values = {
          fmt::format("{} values from {} to {}", values.size(), values.front(), values.back())};
    if (!values.empty()) unused.push_back(entry.name + " at " + join(values, ", "));
  }
  return unused;
}

}  // namespace dxrun
