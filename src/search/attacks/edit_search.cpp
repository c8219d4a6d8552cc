// A local search among a text's edits. Each round tries a few on the best text so far, and keeps
// the best of them. Some are those that the gradient favours, and the others are further edits of
// the words that have mattered most. Without a gradient, it first tries each word once. The
// constants were chosen on training sentences.
#include "search/attacks/edit_search.hpp"

#include "model/text/text_model.hpp"
#include "search/attacks/margin_objective.hpp"
#include "search/text/edit_gains.hpp"

namespace dxrun {
namespace {

class EditSearch {
 public:
  explicit EditSearch(Search& search) : search_{search} {}

  Routine run() {
    const auto targets = weakest_first(search_);
    const auto attempts = targets.size() * MarginObjective::rivals(search_, targets.front());
    for (std::size_t attempt = 0; attempt < attempts && !done() && !edits_.all().empty();
         ++attempt) {
      if (attempt > 0) co_await search_.evaluate(x_ = search_.copy_of_seed());
      const MarginObjective margin{search_,
                                   {targets[attempt % targets.size()], attempt / targets.size(),
                                    search_.oracle().compares_models()}};
      co_await climb(margin);
    }
  }

 private:
  struct WordRecord {
    double best_gain = 0;
    int tries = 0;
  };

  bool done() const { return search_.verdict().firm; }

  // It ends once every edit has been tried since the last improvement.
  Routine climb(const MarginObjective& margin) {
    choice_ = evaluated_ = {};
    shortfall_ = margin.shortfall();
    gains_.assign(edits_.all().size(), kNoValue);
    tried_on_.assign(gains_.size(), -1);
    words_.assign(edits_.words().size(), {});
    for (version_ = 0; !done(); ++version_) {
      co_await estimate(margin);
      std::optional<std::pair<double, EditChoice>> best;
      while (!best && !done()) {
        bool has_tried = false;
        for (int turn = 0; turn < kTurns && !done(); ++turn) {
          const auto edit = pick(turn);
          if (!edit) continue;
          has_tried = true;
          co_await attempt(*edit, margin);
          if (const double now = margin.shortfall();
              now < (best ? best->first : shortfall_ - kLeastGain))
            best = {now, evaluated_};
        }
        if (!has_tried) co_return;
      }
      if (done() || !best) break;
      std::tie(shortfall_, choice_) = *best;
      // The edit that gained least is the first to give way.
      std::ranges::stable_sort(choice_, {}, [&](std::size_t edit) { return gains_[edit]; });
    }
    co_await search_.report_mutant(edits_.steps(evaluated_));
  }

  Routine estimate(const MarginObjective& margin) {
    estimates_.clear();
    if (gradient_starts(search_.reader().models, x_).back() == 0) co_return;
    if (evaluated_ != choice_) {
      edits_.write(edits_.text(evaluated_ = choice_), x_);
      co_await search_.evaluate(x_);
    }
    std::vector<Term> objective;
    margin.objective(objective);
    co_await search_.gradient(objective, gradient_);
    if (std::ranges::any_of(gradient_, [](float slope) { return std::abs(slope) > 0; }))
      estimates_ = first_order_.of(choice_, x_, gradient_);
  }

  Routine attempt(std::size_t edit, const MarginObjective& margin) {
    const auto next = edits_.with(choice_, edit);
    tried_on_[edit] = version_;
    auto& word = words_[edits_[edit].place];
    ++word.tries;
    gains_[edit] = 0;
    if (!edits_.write(edits_.text(next), x_)) co_return;
    evaluated_ = next;
    co_await search_.evaluate(x_);
    double gain = shortfall_ - margin.shortfall();
    for (const auto undone : choice_) gain += contains(next, undone) ? 0 : gains_[undone];
    if (!std::isfinite(gain)) co_return;
    gains_[edit] = gain;
    word.best_gain = std::max(word.best_gain, gain);
  }

  // The turns of a round take their edits by three rules.
  std::optional<std::size_t> pick(int turn) const {
    const auto estimate_of = [&](std::size_t edit) {
      return estimates_.empty() ? luck_[edit] : estimates_[edit];
    };
    const auto fresh = [&](std::size_t edit) { return tried_on_[edit] < 0 ? 1.0 : 0.0; };
    const auto word_of = [&](std::size_t edit) { return words_[edits_[edit].place]; };
    if (turn == 0 && version_ > 0) {
      // An edit that gained on an earlier text is likely to gain again.
      return best_by([&](std::size_t edit) {
        const bool is_free = std::ranges::none_of(
            choice_, [&](std::size_t made) { return edits_[made].overlaps(edits_[edit]); });
        return Merit{is_free && gains_[edit] > 0 ? gains_[edit] : 0, estimate_of(edit), 0};
      });
    }
    if (turn < kTurns - kTurnsOnBestWords) {
      return best_by([&](std::size_t edit) {
        const double tries = word_of(edit).tries;
        if (estimates_.empty()) return Merit{fresh(edit), -tries, luck_[edit]};
        return Merit{fresh(edit), estimates_[edit] / (1 + tries), 0};
      });
    }
    return best_by([&](std::size_t edit) {
      const auto [best_gain, tries] = word_of(edit);
      return Merit{fresh(edit), best_gain / (1 + tries), estimate_of(edit)};
    });
  }

  using Merit = std::array<double, 3>;
  std::optional<std::size_t> best_by(const std::function<Merit(std::size_t)>& merit) const {
    auto open = indices_below(tried_on_.size());
    std::erase_if(open, [&](std::size_t edit) {
      return tried_on_[edit] == version_ || !first_order_.is_visible(edit) ||
             contains(choice_, edit);
    });
    return open.empty() ? std::nullopt : std::optional{std::ranges::max(open, {}, merit)};
  }

  static constexpr int kTurns = 6;
  static constexpr int kTurnsOnBestWords = 2;
  static constexpr double kLeastGain = kFloatNoise;

  Search& search_;
  SeedEdits edits_{search_};
  EditGains first_order_{search_, edits_};
  // By edit: a random number, its gain by the gradient, its gain when it was last tried, and the
  // version of the best text that it was tried on.
  std::vector<double> luck_ = to_vector(
      edits_.all(),
      [rng = search_.rng("edits")](const Edit&) mutable { return double{rng.uniform(0, 1)}; });
  std::vector<double> estimates_;
  std::vector<double> gains_;
  std::vector<int> tried_on_;
  std::vector<WordRecord> words_;

  EditChoice choice_;  // of the best text
  double shortfall_ = 0;
  int version_ = 0;
  EditChoice evaluated_;
  Floats x_ = search_.copy_of_seed();
  Floats gradient_;
};

Routine search_edits(Search& search) {
  EditSearch own{search};
  co_await own.run();
}

}  // namespace

Routine edit_seed(Search& search) { return search_edits(search); }

}  // namespace dxrun
