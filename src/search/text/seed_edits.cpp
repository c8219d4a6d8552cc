#include "search/text/seed_edits.hpp"

#include <set>

#include "model/text/text_model.hpp"

namespace dxrun {
namespace {

// How much of a text some model reads.
std::size_t bytes_read(const Search& search, std::size_t size) {
  std::int64_t end = 0;
  for (const auto& model : search.reader().models) {
    const auto* ports = token_ports_of(*model);
    const auto tokens = ports != nullptr ? ports->tokens_of(search.seed()) : Tokens{};
    if (ports == nullptr || std::ssize(tokens.ids) < ports->max_tokens) return size;
    end = std::max(end, std::ranges::max(tokens.ends));
  }
  return end;
}

}  // namespace

SeedEdits::SeedEdits(const Search& search)
    : search_{search},
      rules_{*search.constraint().word_rules()},
      seed_{held_text(search.seed())},
      words_{words_of(seed_)} {
  const auto* end = seed_.data() + bytes_read(search, seed_.size());
  std::size_t place = 0;
  for (; place < words_.size() && words_[place].begin() < end; ++place) {
    std::set<std::pair<std::string, std::size_t>> seen;
    for (std::size_t mutator = 0; mutator < rules_.mutators.size(); ++mutator) {
      for (auto& rewording : rules_.mutators[mutator].second(words_, place)) {
        if (!seen.emplace(rewording.text, rewording.words).second) continue;
        auto& edit = edits_.emplace_back(Edit{place, std::move(rewording), mutator});
        edit.words_changed = words_changed(original(edit), edit.rewording.text);
      }
    }
  }
  most_changed_ = rules_.most_changed(place);
  std::erase_if(edits_, [&](const Edit& edit) { return edit.words_changed > most_changed_; });
}

bool SeedEdits::allows(const EditChoice& choice) const {
  std::size_t changed = 0;
  for (const auto index : choice) changed += edits_[index].words_changed;
  return changed <= most_changed_;
}

EditChoice SeedEdits::with(EditChoice choice, std::size_t edit) const {
  std::erase_if(choice, [&](std::size_t other) { return edits_[other].overlaps(edits_[edit]); });
  choice.push_back(edit);
  while (!allows(choice)) choice.erase(choice.begin());
  return choice;
}

std::string SeedEdits::text(const EditChoice& choice) const {
  std::map<std::size_t, Rewording> changes;
  for (const auto index : choice) changes[edits_[index].place] = edits_[index].rewording;
  return reworded(seed_, words_, changes);
}

std::vector<std::size_t> SeedEdits::starts(const EditChoice& choice) const {
  std::vector<std::ptrdiff_t> growth(words_.size() + 1);
  for (const auto index : choice)
    growth[edits_[index].end()] = std::ssize(text({index})) - std::ssize(seed_);
  std::vector<std::size_t> found;
  for (std::ptrdiff_t shift = 0; const auto grown : growth) {
    shift += grown;
    const auto* start =
        found.size() < words_.size() ? words_[found.size()].data() : seed_.data() + seed_.size();
    found.push_back(start - seed_.data() + shift);
  }
  return found;
}

bool SeedEdits::write(std::string_view text, std::span<float> x) const {
  if (text.size() > x.size()) return false;
  search_.space().decode(encoded_text(text), x);
  return true;
}

std::vector<MutationStep> SeedEdits::steps(const EditChoice& choice) const {
  return to_vector(choice, [&](std::size_t index) {
    const auto& edit = edits_[index];
    return MutationStep{rules_.mutators[edit.mutator].first, static_cast<double>(edit.place)};
  });
}

}  // namespace dxrun
