#include "app/init/evidence.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/toml.hpp"
#include "model/entry.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {
namespace {

// Several columns may be tried as labels, so the usual two would let chance through too often.
constexpr double kStandardErrors = 3;

struct Combination {
  std::vector<std::size_t> readings;  // by question
  Scorecard card;
};

// With the first question changing slowest.
bool advance(std::vector<std::size_t>& readings, std::span<const Question> questions) {
  for (auto i = readings.size(); i-- > 0; readings[i] = 0) {
    if (++readings[i] < questions[i].readings.size()) return true;
  }
  return false;
}

Answer judge(const Question& question, std::size_t index, std::span<const Combination> loaded) {
  std::map<std::size_t, const Scorecard*> best;  // by reading
  const Scorecard* leader = nullptr;
  for (const auto& [readings, card] : loaded) {
    for (const auto** holder : {&best[readings[index]], &leader}) {
      if (*holder == nullptr || card.accuracy() > (*holder)->accuracy()) *holder = &card;
    }
  }
  if (leader == nullptr) return {};
  std::vector<std::size_t> unbeaten;
  std::vector<std::string> accuracies;
  for (const auto& [reading, card] : best) {
    if (!leader->beats_chance(kStandardErrors) || !leader->beats(*card))
      unbeaten.push_back(reading);
    accuracies.push_back(fmt::format("{} is {:.0f}% right", question.readings[reading].name,
                                     100 * card->accuracy()));
  }
  Answer answer{unbeaten.front(), best[unbeaten.front()]->beats_chance(kStandardErrors),
                unbeaten.size() == 1};
  if (leader->size() > 0) {
    answer.evidence = fmt::format("on {} inputs, {}", leader->size(), join(accuracies, ", "));
  } else if (best.size() > 1) {
    answer.evidence = "there are no labels to try them on";
  }
  return answer;
}

}  // namespace

Examiner::Attempt Examiner::attempt(const Draft& draft, std::size_t model, bool only_if_labelled) {
  constexpr double kMultiplyAdds = 2e11;
  const auto table = *parse_toml(draft.text(), draft.out).find("domain");
  const Catalogue catalogue;
  Problems problems;
  Options domain{table, "domain", problems};
  if (auto keys = to_inline_toml(*table.find("input")) + to_inline_toml(*table.find("splits"));
      keys != data_keys_) {
    data_keys_ = std::move(keys);
    data_.reset();
    problems.attempt([&] {
      splits_ = Splits{domain, "", read_input_space(domain.table("input"), catalogue), catalogue};
      data_ = splits_.load("test", problems);
    });
  }
  if (!data_) return {};
  auto& options = *domain.tables("models").at(model);
  ModelEntry entry{options, options.text("name", {}, ""), data_->space(), catalogue};
  if (!entry.sound()) return {};

  const Models one{std::make_shared<const Model>(std::move(entry.model))};
  auto rows = sample_rows(*data_, one, kMultiplyAdds);
  if (only_if_labelled && !data_->labelled()) rows.resize(1);
  Attempt result;
  std::vector<Dataset::Truth> truths;
  std::vector<Scores> scores;
  evaluate_all(
      *choose_backend("auto", one).make_evaluator(one), one, rows.size(),
      [&](std::size_t i, std::span<float> input) { data_->read(rows[i], input); },
      [&](std::size_t i, const Reader& reader) {
        reader.scores(scores);
        result.scores.push_back(scores.front());
        truths.push_back(data_->value(rows[i]));
      });
  if (!data_->labelled()) return result;
  const auto classes = static_cast<double>(scores.front().size());
  if (classes > 1 && std::ranges::max(truths) >= classes) return {};
  result.card = {result.scores, truths};
  return result;
}

std::vector<Answer> Examiner::answer(const Draft& draft, std::size_t model,
                                     std::span<const Question> questions) {
  std::vector<Combination> loaded;
  std::vector<std::size_t> readings(questions.size());
  do {
    Problems{}.attempt([&] {
      auto variant = draft;
      for (std::size_t i = 0; i < questions.size(); ++i)
        questions[i].readings[readings[i]].apply(variant);
      auto [scores, card] = attempt(variant, model, /*only_if_labelled=*/true);
      if (!scores.empty()) loaded.push_back({readings, std::move(card)});
    });
  } while (advance(readings, questions));

  std::vector<Answer> answers;
  for (std::size_t i = 0; i < questions.size(); ++i) {
    const auto chosen = answers.emplace_back(judge(questions[i], i, loaded)).reading;
    std::erase_if(loaded, [&](const Combination& one) { return one.readings[i] != chosen; });
  }
  return answers;
}

}  // namespace dxrun
