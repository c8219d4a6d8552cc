#include "experiment/preflight.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "search/objectives.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kMostInputs = 500;
constexpr std::size_t kFewestInputs = 12;
constexpr double kMostMultiplyAdds = 2e10;

class Preflight {
 public:
  Preflight(const Trial& trial, BatcherCache& batchers)
      : trial_{trial}, evaluator_{batchers.batcher(trial.models).evaluator()} {
    double each = 0;
    for (const auto& model : trial.models)
      each += static_cast<double>(model->graph.multiply_adds());
    const auto affordable = std::clamp(static_cast<std::size_t>(kMostMultiplyAdds / (each + 1)),
                                       kFewestInputs, kMostInputs);
    rows_ = Rng{}.sample(trial.data->size(), std::min(affordable, trial.data->size()));
    scores_.resize(rows_.size());
    evaluate_all(
        evaluator_, trial.models, rows_.size(),
        [&](std::size_t i, std::span<float> input) { trial.data->read(rows_[i], input); },
        [&](std::size_t i, const Reader& reader) {
          reader.scores(scores_[i]);
          if (i + 1 == std::min(rows_.size(), evaluator_.slots())) probe_gradients(i + 1);
        });
  }

  std::vector<std::string> lines() && {
    std::vector<std::string> facts;
    for (std::size_t model = 0; trial_.data->labelled() && model < trial_.models.size(); ++model)
      facts.push_back(regression() ? error_of(model) : accuracy_of(model));
    if (trial_.models.size() > 1) facts.push_back(disagreement());
    for (std::size_t model = 0; model < trial_.models.size(); ++model) {
      for (std::size_t other = 0; other < model; ++other) {
        if (std::ranges::all_of(scores_, [&](const auto& all) { return all[model] == all[other]; }))
          warn(fmt::format("{} and {} give identical outputs, so they cannot disagree", name(other),
                           name(model)));
      }
    }
    if (const auto& names = trial_.method.space.classes;
        names && names->size() != scores_.front().front().size())
      warn(fmt::format("input.classes has {} names, but the models give {} scores", names->size(),
                       scores_.front().front().size()));
    if (!facts.empty()) {
      lines_.insert(lines_.begin(),
                    fmt::format("On {} of the {} inputs of the {} split: {}.", rows_.size(),
                                trial_.data->size(), trial_.split, join(facts, "; ")));
    }
    return std::move(lines_);
  }

 private:
  bool regression() const { return scores_.front().front().size() == 1; }
  const std::string& name(std::size_t model) const { return trial_.models[model]->name; }
  double count() const { return static_cast<double>(rows_.size()); }
  void warn(const std::string& text) { lines_.push_back("warning: " + text); }

  // The evaluator holds the first `inputs` of the sample.
  void probe_gradients(std::size_t inputs) {
    const auto size = trial_.data->shape().size();
    for (int model = 0; model < std::ssize(trial_.models); ++model) {
      std::vector<float> gradients(inputs * size);
      std::vector<Term> terms(inputs);
      std::vector<GradientRequest> requests;
      for (std::size_t i = 0; i < inputs; ++i) {
        terms[i] = {model, trial_.models[model]->graph.scores(),
                    ranked_classes(scores_[i][model]).back(), 1};
        requests.push_back({{&terms[i], 1}, std::span{gradients}.subspan(i * size, size)});
      }
      evaluator_.backward(requests);
      if (std::ranges::none_of(gradients, [](float value) { return std::abs(value) > 0; })) {
        warn(name(model) +
             " has zero gradients, so no gradient can lead it astray; check its "
             "preprocessing, or use a generator that needs none");
      }
    }
  }

  std::string accuracy_of(std::size_t model) {
    std::map<int, double> labels;
    std::map<int, double> answers;
    double right = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const int answer = predicted_class(scores_[i][model]);
      ++labels[trial_.data->label(rows_[i])];
      ++answers[answer];
      if (answer == trial_.data->label(rows_[i])) ++right;
    }
    // What answers of the same frequencies would get if they had nothing to do with the labels.
    double chance = 0;
    for (const auto& [label, times] : labels) chance += times * answers[label] / count() / count();
    if (right <= (chance * count()) + (2 * std::sqrt(count() * chance * (1 - chance))) &&
        right < count()) {
      warn(
          fmt::format("{} is no better than chance, which gets {:.0f}%; check its preprocessing "
                      "and the order of the classes",
                      name(model), 100 * chance));
    }
    return fmt::format("{} is {:.1f}% right", name(model), 100 * right / count());
  }

  std::string error_of(std::size_t model) {
    double mean = 0;
    for (const auto row : rows_) mean += trial_.data->value(row) / count();
    double own = 0;
    double of_mean = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      own += std::pow(scores_[i][model][0] - trial_.data->value(rows_[i]), 2) / count();
      of_mean += std::pow(mean - trial_.data->value(rows_[i]), 2) / count();
    }
    if (!(own < of_mean)) {
      warn(fmt::format("{} is no better than always answering the mean, which is off by {:.3g}",
                       name(model), std::sqrt(of_mean)));
    }
    return fmt::format("{} is off by {:.3g} (RMS)", name(model), std::sqrt(own));
  }

  std::string disagreement() const {
    const auto& oracle = *trial_.method.oracle;
    double sum = 0;
    for (const auto& all : scores_) {
      if (!std::ranges::all_of(all, all_finite)) {
        ++sum;
      } else if (oracle.compares_models()) {
        sum += oracle.judge({all}).fires ? 1 : 0;
      } else {
        sum += std::ranges::any_of(all,
                                   [&](const Scores& one) {
                                     return std::abs(answer_of(one) - answer_of(all.front())) >
                                            (regression() ? oracle.slack() : 0);
                                   })
                   ? 1
                   : 0;
      }
    }
    return fmt::format("the models already disagree on {:.1f}%", 100 * sum / count());
  }

  const Trial& trial_;
  Evaluator& evaluator_;
  std::vector<std::uint32_t> rows_;
  std::vector<std::vector<Scores>> scores_;  // [input][model]
  std::vector<std::string> lines_;
};

}  // namespace

std::vector<std::string> preflight(const Experiment& experiment, BatcherCache& batchers) {
  const auto widest = std::ranges::max_element(experiment.arms, {},
                                               [](const Arm& arm) { return arm.models.size(); });
  return Preflight{experiment.trial(*widest, 0), batchers}.lines();
}

}  // namespace dxrun
