#include "search/search.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
namespace {

void measure_distances(std::span<const float> seed, float unit, Finding& finding) {
  std::int64_t sum = 0;
  std::int64_t squares = 0;
  std::int64_t largest = 0;
  for (std::size_t i = 0; i < seed.size(); ++i) {
    const std::int64_t change = std::abs(finding.input[i] - static_cast<int>(seed[i]));
    sum += change;
    squares += change * change;
    largest = std::max(largest, change);
  }
  finding.l1 = static_cast<float>(static_cast<double>(sum) / unit);
  finding.l2 = static_cast<float>(std::sqrt(static_cast<double>(squares)) / unit);
  finding.linf = static_cast<float>(largest) / unit;
}

}  // namespace

Search::Search(const Task& task, Reader reader, std::span<const NeuronLayout> layouts)
    : task_{task}, reader_{reader}, layouts_{layouts}, seed_(task.data->shape().size()) {
  task.data->read(task.seed, seed_);
}

std::suspend_always Search::evaluate(std::span<const float> input) {
  request_ = Request::kForward;
  input_ = input;
  return {};
}

std::suspend_always Search::gradient(std::span<const Term> objective, std::span<float> out) {
  request_ = Request::kBackward;
  gradient_ = {objective, out};
  return {};
}

bool Search::charge() {
  std::uint64_t cost = 0;
  for (int model = 0; model < models(); ++model) {
    const bool backward = request_ == Request::kBackward &&
                          std::ranges::count(gradient_.objective, model, &Term::model) > 0;
    if (backward || request_ == Request::kForward) ++cost;
  }
  if (cost > task_.allowance - outcome_.passes) return false;
  outcome_.passes += cost;
  if (request_ == Request::kForward) ++outcome_.steps;
  return true;
}

void Search::take_forward_pass() {
  reader_.scores(scores_);
  if (request_ == Request::kConfirm) outcome_.findings.back().confirmed = verdict().firm;
}

std::vector<float> Search::answers() const {
  std::vector<float> classes;
  classes.reserve(scores_.size());
  for (const auto& model : scores_) classes.push_back(static_cast<float>(predicted_class(model)));
  return classes;
}

std::vector<std::size_t> Search::pick_goals(Rng& rng) const {
  std::vector<std::size_t> goals;
  for (const auto& bitmap : covered()) goals.push_back(pick_item(bitmap, rng));
  return goals;
}

void Search::steer(std::span<const std::size_t> goals, float weight, bool revive,
                   std::vector<Term>& objective) {
  if (weight == 0) return;
  for (int model = 0; model < std::ssize(goals); ++model) {
    neuron_terms_.clear();
    task_.method->guide->steer(goals[model], neuron_terms_);
    for (const auto& term : neuron_terms_) {
      const auto index = layouts_[model].layer_of(term.neuron);
      const auto& layer = graph(model).layers()[index];
      const auto channel = static_cast<int>(term.neuron - layouts_[model].layers[index].first);
      const bool off =
          revive && term.weight > 0 && layer.pre_activation >= 0 &&
          reader_.evaluator.summarise(reader_.slot, model, layer.tensor, channel).high <= 0;
      objective.push_back(
          {model, off ? layer.pre_activation : layer.tensor, channel, weight * term.weight});
    }
  }
}

void Search::cover() {
  Activations activations;
  std::vector<std::size_t> hit;
  for (int model = 0; model < std::ssize(task_.covered); ++model) {
    reader_.activations(model, activations);
    if (!activations.finite) continue;
    hit.clear();
    task_.method->guide->observe(layouts_[model], activations, hit);
    for (const auto item : hit) {
      if (covered()[model].test(item)) continue;
      if (own_covered_.empty()) own_covered_.assign(task_.covered.begin(), task_.covered.end());
      own_covered_[model].set(item);
      outcome_.newly_covered.resize(task_.covered.size());
      outcome_.newly_covered[model].push_back(item);
    }
  }
}

Search::Report Search::report(std::size_t step) {
  cover();
  valid_.resize(input_.size());
  InputSpace::make_valid(input_, valid_);
  auto& finding = outcome_.findings.emplace_back(Finding{.seed = task_.seed,
                                                         .step = static_cast<std::uint32_t>(step),
                                                         .output = answers(),
                                                         .input = to_pixels(valid_)});
  measure_distances(seed_, space().unit, finding);
  if (std::ranges::equal(input_, valid_)) {
    finding.confirmed = verdict().firm;
    return {true};
  }
  request_ = Request::kConfirm;
  input_ = valid_;
  return {false};
}

}  // namespace dxrun
