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

Search::Search(const Task& task, Reader reader)
    : task_{task}, reader_{reader}, guide_{task, reader}, seed_(task.data->shape().size()) {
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
  if (seed_scores_.empty()) seed_scores_ = scores_;
  guide_.meet_next_input();
  if (request_ == Request::kConfirm) outcome_.findings.back().confirmed = verdict().firm;
}

std::vector<float> Search::answers() const {
  std::vector<float> classes;
  classes.reserve(scores_.size());
  for (const auto& model : scores_) classes.push_back(static_cast<float>(predicted_class(model)));
  return classes;
}

int Search::choose_target(std::optional<std::int64_t> target) const {
  return models() == 1 ? 0 : static_cast<int>(target.value_or(rng("target").below(models())));
}

Search::MaybeWait Search::report(std::size_t step) {
  guide_.cover();
  valid_.resize(input_.size());
  space().make_valid(input_, valid_);
  auto& finding = outcome_.findings.emplace_back(Finding{.seed = task_.seed,
                                                         .step = static_cast<std::uint32_t>(step),
                                                         .output = answers(),
                                                         .input = space().encode(valid_)});
  measure_distances(seed_, space().unit, finding);
  if (std::ranges::equal(input_, valid_)) {
    finding.confirmed = verdict().firm;
    return {true};
  }
  request_ = Request::kConfirm;
  input_ = valid_;
  return {false};
}

Search::MaybeWait Search::revisit(std::span<const float> input) {
  if (input_.data() != valid_.data()) return {true};
  request_ = Request::kRevisit;
  input_ = input;
  return {false};
}

}  // namespace dxrun
