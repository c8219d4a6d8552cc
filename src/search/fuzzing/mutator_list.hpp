#pragma once

#include "search/fuzzing/mutator.hpp"
#include "search/search.hpp"

namespace dxrun {

// A generator's option `mutators`.
class MutatorList {
 public:
  // `usual` is the default, as a TOML array.
  MutatorList(Options& generator, const std::string& usual, const InputSpace& space, Mode mode);

  std::size_t size() const { return entries_.size(); }
  Mutator::Kind kind(std::size_t index) const { return entries_[index].mutator->kind; }

  // By weight, among those allowed. Nothing where none is.
  std::optional<std::uint32_t> choose(Rng& rng,
                                      const std::function<bool(std::size_t)>& allowed) const;
  Mutation draw(std::uint32_t index, Rng& rng) const;
  // Each mutator with each of its parameters.
  std::vector<Mutation> all(Rng& rng) const;
  // The result is kept to the search's constraint.
  Encoded apply(const Search& search, const Mutation& mutation, const Encoded& image) const;
  std::vector<MutationStep> named(std::span<const Mutation> mutations) const;
  // Its place among all values of all mutators, in the order of all().
  std::size_t place_of(const Mutation& mutation) const;
  // For each mutator with values that were always out of bound, as in "brightness at 80, 100".
  std::vector<std::string> never_within_bound(std::span<const MutatorFate> fates) const;

 private:
  struct Entry {
    std::string name;
    std::unique_ptr<Mutator> mutator;
    double weight;
  };

  std::vector<Entry> entries_;
};

}  // namespace dxrun
