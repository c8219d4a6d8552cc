// Greedy searches of a text that rank its words once, as TextAttack (Morris et al. 2020) runs them.
// In that order each word gets the best of its candidates, if that lowers the model's confidence.
#include <numeric>

#include "config/toml.hpp"
#include "coverage/confidence.hpp"
#include "model/text/text_model.hpp"
#include "search/text/seed_edits.hpp"

namespace dxrun {
namespace {

enum class WordRanking : std::uint8_t { kUnknownToken, kWeightedSaliency, kRandom };

class RankedSearch {
 public:
  RankedSearch(Search& search, int target) : search_{search}, target_{target} {
    // Of the edits that are alike, such as a word's swaps of letters, one is drawn.
    std::set<std::tuple<std::size_t, std::size_t, int>> kinds;
    const auto count = edits_.all().size();
    for (const std::size_t index : search.rng("candidates").sample(count, count)) {
      const auto& [place, rewording, mutator, changed] = edits_[index];
      if (rewording.kind == 0 || kinds.emplace(place, mutator, rewording.kind).second)
        candidates_[place].push_back(index);
    }
    scores_[edits_.text({})] = score_ = doubt();
  }

  Routine run(WordRanking ranking) {
    double reached = score_;
    std::vector<std::pair<double, std::size_t>> ranked;
    auto rng = search_.rng("order");
    for (const auto& [place, own] : candidates_) {
      double importance = rng.uniform(0, 1);
      if (ranking != WordRanking::kRandom) {
        co_await score(with_unknown_token(place));
        importance = score_;
      }
      if (ranking == WordRanking::kWeightedSaliency) {
        // The divisor of the softmax over the words is the same for all.
        co_await try_word(own);
        if (has_found_) co_return;
        importance = std::exp(importance) * best_score_;
      }
      ranked.emplace_back(-importance, place);
    }
    std::ranges::sort(ranked);
    for (const auto& [importance, place] : ranked) {
      co_await try_word(candidates_[place]);
      if (has_found_) co_return;
      if (best_score_ <= reached) continue;
      reached = best_score_;
      choice_ = best_;
    }
  }

 private:
  // 1 less the probability of the seed's class, or else the probability of the chosen class.
  double doubt() const {
    const auto& logits = search_.scores()[target_];
    if (!all_finite(logits)) return 0;
    auto shares = Confidence{logits}.probabilities;
    if (const auto aimed = search_.aimed_class(target_)) return shares[*aimed];
    shares[predicted_class(search_.seed_scores()[target_])] = 0;
    return std::reduce(shares.begin(), shares.end());
  }

  std::string with_unknown_token(std::size_t place) const {
    const auto* ports = token_ports_of(*search_.reader().models[target_]);
    const auto own = ports != nullptr ? ports->tokenizer->unknown_token() : "";
    auto text = edits_.text({});
    return text.replace(edits_.starts({})[place], edits_.words()[place].size(),
                        own.empty() ? "[UNK]" : own);
  }

  // A text is paid for once.
  Routine score(std::string text) {
    is_new_ = !scores_.contains(text) && edits_.write(text, x_);
    if (is_new_) {
      co_await search_.evaluate(x_);
      scores_[text] = doubt();
    }
    score_ = scores_[text];
  }

  Routine try_word(const EditChoice& candidates) {
    best_score_ = 0;
    for (const auto edit : candidates) {
      auto next = edits_.with(choice_, edit);
      if (next.size() <= choice_.size()) continue;
      co_await score(edits_.text(next));
      if (is_new_ && search_.verdict().firm) {
        has_found_ = true;
        co_await search_.report_mutant(edits_.steps(next));
        co_return;
      }
      if (score_ <= best_score_) continue;
      best_score_ = score_;
      best_ = std::move(next);
    }
  }

  Search& search_;
  int target_;
  SeedEdits edits_{search_};
  std::map<std::size_t, EditChoice> candidates_;  // by word
  std::map<std::string, double> scores_;
  EditChoice choice_;
  Floats x_ = search_.copy_of_seed();
  // What score() and try_word() leave for their callers.
  double score_ = 0;
  bool is_new_ = false;
  double best_score_ = 0;
  EditChoice best_;
  bool has_found_ = false;
};

class RankedWords final : public Generator {
 public:
  RankedWords(Options& options, const GeneratorContext& context, WordRanking ranking,
              const std::string& usual_mutators = "")
      : ranking_{ranking},
        target_{read_target(options, context, 0, "the index of the model under test")} {
    takes_only({InputKind::kText}, context.space, options);
    traits = {.needs_classes = true,
              .models_per_gradient = 0,
              .takes_text = true,
              .tests_one_model = true,
              .sole_model = target_};
    if (!usual_mutators.empty())
      traits.default_constraint_options = parse_toml("share = 1\nmutators = " + usual_mutators, "");
  }

  Routine search(Search& search) const override {
    RankedSearch own{search, search.choose_target(target_)};
    co_await own.run(ranking_);
  }

 private:
  WordRanking ranking_;
  std::optional<std::int64_t> target_;
};

}  // namespace

// Gao et al. 2018.
std::unique_ptr<Generator> make_deepwordbug(Options& options, const GeneratorContext& context) {
  return std::make_unique<RankedWords>(options, context, WordRanking::kUnknownToken,
                                       R"([{name = "typo", letters = "any"}])");
}

// Ren et al. 2019.
std::unique_ptr<Generator> make_pwws(Options& options, const GeneratorContext& context) {
  return std::make_unique<RankedWords>(options, context, WordRanking::kWeightedSaliency,
                                       R"([{name = "synonym", senses = "any"}])");
}

std::unique_ptr<Generator> make_random_words(Options& options, const GeneratorContext& context) {
  return std::make_unique<RankedWords>(options, context, WordRanking::kRandom);
}

}  // namespace dxrun
