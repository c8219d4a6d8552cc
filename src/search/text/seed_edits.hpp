#pragma once

#include "search/search.hpp"

namespace dxrun {

struct Edit {
  std::size_t place = 0;  // of its first word in the seed
  Rewording rewording;
  std::size_t mutator = 0;
  std::size_t words_changed = 1;

  std::size_t end() const { return place + rewording.words; }
  bool overlaps(const Edit& other) const { return place < other.end() && other.place < end(); }
};

// Some of a seed's edits, by index, of which none overlaps another.
using EditChoice = std::vector<std::size_t>;

// All that the constraint allows to be done to one text, each on its own. Words that every model
// cuts off are left alone, and do not count for the share.
class SeedEdits {
 public:
  explicit SeedEdits(const Search& search);
  SeedEdits(const SeedEdits&) = delete;
  SeedEdits& operator=(const SeedEdits&) = delete;

  const Words& words() const { return words_; }
  // They are in the order of their words.
  const std::vector<Edit>& all() const { return edits_; }
  const Edit& operator[](std::size_t index) const { return edits_[index]; }
  // The seed's words that it replaces.
  std::string_view original(const Edit& edit) const {
    return {words_[edit.place].begin(), words_[edit.end() - 1].end()};
  }

  bool allows(const EditChoice& choice) const;
  // Adds an edit at the end. Those that it overlaps give way, and then the first ones, until the
  // constraint allows the rest.
  EditChoice with(EditChoice choice, std::size_t edit) const;

  std::string text(const EditChoice& choice) const;
  // Where each of the seed's words, or what replaces it, starts in that text; and last its end.
  std::vector<std::size_t> starts(const EditChoice& choice) const;
  // It is false, and leaves `x` as it is, where the text is too long to be held.
  bool write(std::string_view text, std::span<float> x) const;
  std::vector<MutationStep> steps(const EditChoice& choice) const;

 private:
  const Search& search_;
  const WordRules& rules_;
  std::string seed_;
  Words words_;
  std::size_t most_changed_ = 0;
  std::vector<Edit> edits_;
};

}  // namespace dxrun
