#pragma once

#include "search/text/seed_edits.hpp"

namespace dxrun {

// What each edit of a seed would add to an objective, to the first order, as in HotFlip (Ebrahimi
// et al. 2018). It takes no pass but that of the gradient.
class EditGains {
 public:
  EditGains(const Search& search, const SeedEdits& edits);

  // Whether it gives some model other tokens. An uncased model cannot see capitals.
  bool is_visible(std::size_t edit) const { return is_visible_[edit]; }
  // By edit, in place of any that it overlaps. `gradient` is that at the text of `choice`.
  std::vector<double> of(const EditChoice& choice, std::span<const float> text,
                         std::span<const float> gradient) const;

 private:
  const Models& models_;
  const SeedEdits& edits_;
  std::vector<std::vector<Dims>> ids_;  // of each edit's new words, by model and then by edit
  std::vector<bool> is_visible_;
};

// Each step makes the edit with the largest gain that the walk has not made before. Once the share
// of words is used up, the oldest edit is undone. The stride is of no account.
Walk start_edit_walk(const Search& search);

}  // namespace dxrun
