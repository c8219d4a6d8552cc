#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/rng.hpp"

namespace dxrun {

// One use of a mutator, by places in a generator's lists.
struct Mutation {
  std::uint32_t mutator = 0;
  std::uint32_t parameter = 0;
  std::uint32_t key = 0;  // of its random numbers
};

// What a search does to its trial's corpus. Searches of a round do not see each other's.
struct CorpusChange {
  enum class Kind : std::uint32_t {  // NOLINT(*-enum-size): no padding goes into the journal
    kNone,
    kSeed,         // `index` is its row
    kPick,         // `index` is the entry
    kMutant,       // of the entry `index`
    kMutantIfNew,  // the same, if the addition before this one still adds coverage
  };

  Kind kind = Kind::kNone;
  std::uint32_t index = 0;
  Mutation mutation;
};

struct CorpusRules {
  enum class Pick : std::uint8_t {
    kProbability,  // in a circle, each with a chance that falls with its picks
    kUniform,
    kRecent,  // one of the five newest, or any
    kNewest   // of those that are left. An entry leaves when none of its mutants joins
  };

  Pick pick = Pick::kUniform;
  float first_chance = 1;
  float chance_lost = 0;  // with each pick
  float least_chance = 1;
  std::size_t most_mutants = 0;
  std::size_t mutants_per_pick = 0;
  std::optional<std::size_t> picks;  // for a trial; otherwise its budget or its seeds decide
};

// The inputs that a fuzzer mutates further, shared by all seeds of a trial. An entry holds no
// pixels: it is its parent and one mutation, and is made again from its seed when it is picked.
class Corpus {
 public:
  // That bounds the time to make one again.
  static constexpr std::size_t kMostSteps = 1024;

  explicit Corpus(const CorpusRules& rules) : rules_{rules} {}

  void apply(const CorpusChange& change, bool added_coverage);
  // The entries for a round. Not while it is exhausted.
  std::vector<std::uint32_t> pick(std::size_t count, Rng rng) const;

  bool is_exhausted() const {
    return rules_.pick == Pick::kNewest ? left_.empty() : entries_.empty();
  }
  std::size_t mutants() const { return mutants_; }
  std::uint32_t seed_of(std::uint32_t entry) const { return entries_[entry].seed; }
  // From its seed on.
  std::vector<Mutation> steps_to(std::uint32_t entry) const;

  // With a vector's spare room.
  static constexpr std::size_t bytes_per_entry() {
    return 2 * (sizeof(Entry) + sizeof(std::uint32_t));
  }

 private:
  using Pick = CorpusRules::Pick;

  struct Entry {
    std::uint32_t seed = 0;
    std::uint32_t parent = 0;
    Mutation mutation;
    std::uint32_t picks = 0;
    std::uint16_t steps = 0;
    bool has_left = false;
  };

  void add(const Entry& entry);

  CorpusRules rules_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> left_;  // for kNewest
  std::size_t mutants_ = 0;
  std::size_t next_ = 0;  // in the circle
};

// TensorFuzz's rule: one of the five newest entries, or as the sixth candidate any.
std::size_t pick_recent(std::size_t entries, Rng& rng);

}  // namespace dxrun
