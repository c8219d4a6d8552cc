#include "experiment/preflight.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "experiment/output_sample.hpp"
#include "model/answer_text.hpp"
#include "model/text/text_model.hpp"
#include "search/reader.hpp"

namespace dxrun {
namespace {

constexpr double kMostMultiplyAdds = 2e10;

class Preflight {
 public:
  Preflight(const Trial& trial, BatcherCache& batchers)
      : trial_{trial}, evaluator_{batchers.batcher(trial.models).evaluator()} {
    rows_ = sample_rows(*trial.data, trial.models, kMostMultiplyAdds);
    for (const auto row : rows_) truths_.push_back(trial.data->value(row));
    scores_.resize(rows_.size());
    evaluate_all(
        evaluator_, trial.models, rows_.size(),
        [&](std::size_t i, std::span<float> input) { trial.data->read(rows_[i], input); },
        [&](std::size_t i, const Reader& reader) {
          reader.scores(scores_[i]);
          if (i + 1 == std::min(rows_.size(), evaluator_.slots())) probe_gradients(i + 1);
        });
  }

  Table table() && {
    std::vector<std::string> facts;
    check_range();
    for (std::size_t model = 0; model < trial_.models.size(); ++model) {
      OutputSample own;
      for (const auto& all : scores_) own.scores.push_back(all[model]);
      const bool labelled = trial_.data->labelled() && output().fits_labels();
      if (labelled) own.truths = truths_;
      check_outputs(model, own);
      const double accuracy = labelled && !regression() ? accuracy_of(model, own) : kNoValue;
      const double error = labelled && regression() ? error_of(model) : kNoValue;
      table_.add({{"model", name(model)},
                  {"split", trial_.split},
                  {"inputs", rows_.size()},
                  {"accuracy", accuracy},
                  {"rms_error", error}});
      if (!labelled) continue;
      facts.push_back(regression() ? fmt::format("{} is off by {:.3g} (RMS)", name(model), error)
                                   : fmt::format("{} is {:.1f}% right", name(model), accuracy));
    }
    if (trial_.models.size() > 1) facts.push_back(disagreement());
    for (std::size_t model = 0; model < trial_.models.size(); ++model) {
      for (std::size_t other = 0; other < model; ++other) {
        if (std::ranges::all_of(scores_, [&](const auto& all) { return all[model] == all[other]; }))
          warn(fmt::format("{} and {} give identical outputs, so they cannot disagree", name(other),
                           name(model)));
      }
    }
    if (!facts.empty()) {
      table_.title = fmt::format("On {} of the {} inputs of the {} split: {}.", rows_.size(),
                                 trial_.data->size(), trial_.split, join(facts, "; "));
    }
    return std::move(table_);
  }

 private:
  OutputSpec output() const { return trial_.models.front()->graph.output(); }
  bool regression() const { return !output().has_classes(); }
  const std::string& name(std::size_t model) const { return trial_.models[model]->name; }
  double count() const { return static_cast<double>(rows_.size()); }
  void warn(const std::string& text) { table_.notes.push_back("warning: " + text); }

  // The evaluator holds the first `inputs` of the sample.
  void probe_gradients(std::size_t inputs) {
    // Texts are run one at a time, so all have gradients of one size.
    const auto size = gradient_size(
        trial_.models, trial_.method.space.decode(trial_.data->encoded(rows_.front())));
    for (int model = 0; model < std::ssize(trial_.models); ++model) {
      if (trial_.models[model]->graph.is_opaque()) continue;
      std::vector<float> gradients(inputs * size);
      std::vector<std::vector<Term>> terms(inputs);
      std::vector<GradientRequest> requests;
      for (std::size_t i = 0; i < inputs; ++i) {
        // The top class's lead, since any one logit may be constant.
        const auto tensor = trial_.models[model]->graph.scores();
        const auto ranked = ranked_classes(scores_[i][model]);
        terms[i].push_back({model, tensor, ranked[0], 1});
        if (ranked.size() > 1) terms[i].push_back({model, tensor, ranked[1], -1});
        requests.push_back({terms[i], std::span{gradients}.subspan(i * size, size)});
      }
      evaluator_.backward(requests);
      if (std::ranges::none_of(gradients, [](float value) { return std::abs(value) > 0; })) {
        warn(name(model) +
             " has zero gradients, so no gradient can lead it astray; check its "
             "preprocessing, or use a generator that needs none");
      }
    }
  }

  void check_range() {
    constexpr float kQuarter = 64;
    const auto& space = trial_.method.space;
    if (space.kind != InputKind::kImage) return;
    float brightest = 0;
    std::vector<float> image(space.shape.size());
    for (const auto row : rows_) {
      trial_.data->read(row, image);
      brightest = std::max(brightest, std::ranges::max(image));
      if (brightest >= kQuarter) return;
    }
    warn(fmt::format(
        "the seeds use only a sliver of the range, grey levels 0 to {} of 255, so a small change "
        "replaces them; set their split's white to the stored value of a white pixel",
        brightest));
  }

  void check_outputs(std::size_t model, const OutputSample& sample) {
    const auto& scores = sample.scores;
    // Data of two classes is often lopsided, so there it takes more inputs to be a surprise.
    const std::size_t telling = output().is_discrete() && output().size <= 2 ? 30 : 10;
    std::set<std::vector<float>> answers;
    for (const auto& one : scores) {
      std::vector<float> answer;
      if (all_finite(one)) trial_.method.oracle->comparison->add_answer(one, answer);
      answer.resize(output().answer_size(), INFINITY);
      answers.insert(std::move(answer));
    }
    if (const auto& answer = *answers.begin();
        scores.size() >= telling && answers.size() == 1 &&
        (sample.truths.empty() ||
         std::ranges::count(truths_, answer.front()) < std::ssize(truths_))) {
      warn(fmt::format(
          "{} gives one answer, {}, for all {} inputs tried; check its preprocessing, "
          "such as unit, mean and std",
          name(model), answer_text(trial_.method.space, output().kind, answer), scores.size()));
    }
  }

  double accuracy_of(std::size_t model, const OutputSample& sample) {
    constexpr std::string_view kAdvice = "check its preprocessing and the order of the classes";
    const Scorecard card{sample, output_form("logits")};
    if (!card.beats_chance(2) && card.accuracy() < 1) {
      warn(fmt::format("{} is no better than chance, which gets {:.0f}%; {}", name(model),
                       100 * card.chance(), kAdvice));
    } else if (card.accuracy() < 0.5) {
      warn(fmt::format("{} is wrong on most seeds, with an accuracy of {:.0f}%; {}", name(model),
                       100 * card.accuracy(), kAdvice));
    }
    return 100 * card.accuracy();
  }

  double error_of(std::size_t model) {
    double mean = 0;
    for (const double truth : truths_) mean += truth / count();
    double own = 0;
    double of_mean = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      own += std::pow(scores_[i][model][0] - truths_[i], 2) / count();
      of_mean += std::pow(mean - truths_[i], 2) / count();
    }
    if (!(own < of_mean)) {
      warn(fmt::format("{} is no better than always answering the mean, which is off by {:.3g}",
                       name(model), std::sqrt(of_mean)));
    }
    return std::sqrt(own);
  }

  std::string disagreement() const {
    const auto& oracle = *trial_.method.oracle;
    const auto firing = std::ranges::count_if(scores_, [&](const auto& all) {
      if (!std::ranges::all_of(all, all_finite)) return true;
      return oracle.compares_models() ? oracle.judge({all}).fires
                                      : oracle.comparison->differ(all, kFloatNoise).fires;
    });
    return fmt::format("the models already disagree on {:.1f}%", 100.0 * firing / count());
  }

  const Trial& trial_;
  Evaluator& evaluator_;
  std::vector<std::uint32_t> rows_;
  std::vector<std::vector<Scores>> scores_;  // [input][model]
  std::vector<Dataset::Truth> truths_;
  Table table_;
};

}  // namespace

Table preflight(const Experiment& experiment, BatcherCache& batchers) {
  const auto widest = std::ranges::max_element(experiment.arms, {},
                                               [](const Arm& arm) { return arm.models.size(); });
  const auto cut = experiment.domain->notes_on_cut_texts();
  auto table = Preflight{experiment.trial(*widest, 0), batchers}.table();
  for (const auto& note : cut) table.notes.push_back("warning: " + note);
  return table;
}

std::string idle_ranks_note(const Experiment& experiment, const Backend& backend,
                            std::size_t ranks) {
  std::map<Models, std::size_t> searches;  // of the first round
  const std::size_t trials = experiment.arms.size() * experiment.repetitions;
  bool more_seeds = false;
  for (const auto& arm : experiment.arms) {
    searches[experiment.models_of(arm)] +=
        experiment.repetitions * std::min(arm.round_size, arm.seeds.count);
    more_seeds = more_seeds || arm.seeds.count > arm.round_size;
  }
  std::size_t groups = 0;
  std::size_t largest = 1;
  for (const auto& [models, count] : searches) {
    const auto size = backend.group_size(models, count);
    groups += (count + size - 1) / size;
    largest = std::max(largest, backend.group_size(models, ranks * size));
  }
  if (groups >= ranks) return "";
  return fmt::format(
      "Only {} of the {} ranks have searches in a round, so the others may be idle. Raise {} to "
      "{}, "
      "or use fewer ranks.",
      groups, ranks, more_seeds ? "round_size" : "seeds.count and round_size",
      ((ranks * largest) + trials - 1) / trials);
}

}  // namespace dxrun
