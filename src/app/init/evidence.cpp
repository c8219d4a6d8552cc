#include "app/init/evidence.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/toml.hpp"
#include "experiment/domain/output_kind.hpp"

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

std::optional<Scorecard> Examiner::attempt(const Draft& draft, std::size_t model) {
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
      const auto space = read_input_space(domain.table("input"), catalogue);
      data_ = Splits{domain, "", space, catalogue}.load("test", problems);
    });
  }
  if (!data_) return {};
  auto& options = *domain.tables("models").at(model);
  ModelEntry entry{options, options.text("name", {}, ""), data_->space(), catalogue};
  if (!entry.sound()) return {};

  const Models one{std::make_shared<const Model>(std::move(entry.model))};
  auto rows = sample_rows(*data_, one, kMultiplyAdds);
  if (!data_->labelled()) rows.resize(1);
  const OutputSample sample{*one.front(), *data_, rows};
  const auto size = sample.scores.front().size();
  auto key = decide_output(*one.front(), data_->space(), [&]() -> auto& { return sample; }).key;
  if (key.empty()) key = one.front()->output_key;
  // A reading that leaves no evidence is scored too, so that it can be seen to be worse.
  if (key == "auto") key = size > 1 ? "logits" : "value";
  const auto form = output_form(key);
  if (form.kind == OutputKind::kClasses && data_->labelled() &&
      !sample.has_class_indices(std::max<std::size_t>(size, 2)))
    return {};
  return Scorecard{sample, form};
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
      if (auto card = attempt(variant, model)) loaded.push_back({readings, std::move(*card)});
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
