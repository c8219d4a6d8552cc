#include "search/search.hpp"

#include <algorithm>
#include <cmath>

#include "model/text/text_model.hpp"
#include "search/text/edit_gains.hpp"

namespace dxrun {
namespace {

void measure_distances(std::span<const float> seed, std::span<const float> input,
                       const InputSpace& space, Finding& finding) {
  // Each word that has changed is at a distance of 1.
  double sum =
      space.is_text() ? static_cast<double>(words_changed(held_text(seed), held_text(input))) : 0;
  double squares = sum;
  double largest = std::min(sum, 1.0);
  for (std::size_t i = 0; i < seed.size() && !space.is_text(); ++i) {
    if (input[i] == seed[i]) continue;
    const double change = space.distance(i, seed[i], input[i]);
    sum += change;
    squares += change * change;
    largest = std::max(largest, change);
  }
  finding.l1 = static_cast<float>(sum / space.unit);
  finding.l2 = static_cast<float>(std::sqrt(squares) / space.unit);
  finding.linf = static_cast<float>(largest) / space.unit;
}

bool has_one_value(std::span<const float> image) {
  return std::ranges::adjacent_find(image, std::not_equal_to{}) == image.end();
}

}  // namespace

Search::Search(const Task& task, Reader reader) : task_{task}, reader_{reader} {
  task.data->read(task.seed, seed_);
  outcome_.of_entry = task.entry.has_value();
}

Routine Search::run() {
  const auto& generator = *task_.method->generator;
  if (!generator.traits.handles_seed) {
    co_await evaluate(seed_);
    if (fires()) {
      co_await report(0);
      co_return;
    }
  }
  co_await generator.search(*this);
}

Walk Search::start_walk(std::size_t attempt) const {
  if (constraint().word_rules() != nullptr) return start_edit_walk(*this);
  const auto draws = rng("constraint");
  auto walk = constraint().start(attempt == 0 ? draws : draws.stream(attempt));
  walk.after_each_step([this](std::span<float> x) { constraint().confine(seed_, x); });
  return walk;
}

void Search::ask(Request request, std::span<const float> input) {
  request_ = request;
  input_ = input;
  twin_scores_.clear();
}

Search::MaybeWait Search::evaluate(std::span<const float> input) {
  if (outcome_.steps == 1 && input.data() == seed_.data() && input_.data() == seed_.data())
    return {true};
  ask(Request::kForward, input);
  return {false};
}

std::suspend_always Search::gradient(std::span<const Term> objective, std::span<float> out) {
  request_ = Request::kBackward;
  gradient_ = {objective, out};
  return {};
}

std::suspend_always Search::gradient(std::span<const Term> objective, Floats& out) {
  if (space().is_text()) out.resize(gradient_size(reader_.models, input_));
  return gradient(objective, std::span{out});
}

bool Search::charge() {
  std::uint64_t cost = request_ == Request::kForward ? input_passes() : 0;
  for (int model = 0; request_ == Request::kBackward && model < models(); ++model) {
    if (contains(gradient_.objective, model, &Term::model)) ++cost;
  }
  if (cost > passes_left() || (cost > 0 && !outcome_.can_fire)) return false;
  outcome_.passes += cost;
  if (request_ == Request::kForward) ++outcome_.steps;
  return true;
}

// The input comes after its twins, so that gradients and neurons are its own.
std::span<const float> Search::next_input() {
  if (twin_scores_.size() == oracle().twins()) return input_;
  twin_.assign(input_.begin(), input_.end());
  oracle().make_twin(twin_scores_.size(), twin_);
  return twin_;
}

bool Search::take_forward_pass() {
  if (twin_scores_.size() < oracle().twins()) {
    reader_.scores(twin_scores_.emplace_back());
    return false;
  }
  reader_.scores(scores_);
  if (seed_scores_.empty()) meet_seed();
  outcome_.left_seed = outcome_.left_seed || !std::ranges::equal(input_, seed_);
  broken_ = first_broken();
  guide_.meet_next_input(/*may_cover=*/!would_be_dropped());
  if (request_ == Request::kConfirm) confirm();
  return true;
}

void Search::meet_seed() {
  seed_scores_ = scores_;
  const auto& method = *task_.method;
  const Case of_seed{scores_, seed_scores_, truth()};
  const auto right = std::ranges::count(answers(), truth());
  outcome_.seed_is_wrong = output().has_classes() && right < models();
  const auto spared = method.counts_corrections ? std::nullopt : oracle().spared_class(of_seed);
  const bool can_only_be_corrected =
      spared && (spared == oracle().chosen_class() || (right == 0 && output().size == 2));
  // NaN on the seed is a finding, whatever its label.
  outcome_.set_aside = outcome_.seed_is_wrong && !first_broken() &&
                       (can_only_be_corrected || (method.only_right_seeds && !std::isnan(truth())));
  outcome_.can_fire = !outcome_.set_aside && oracle().can_fire(of_seed);
}

// A blank image has no right answer, though NaN on it is still a fault.
bool Search::is_uncounted_blank() const {
  const auto& method = *task_.method;
  return space().kind == InputKind::kImage && !method.counts_blanks &&
         method.generator->traits.mode != Mode::kReleased && !broken_ && has_one_value(input_) &&
         !has_one_value(seed_);
}

void Search::record_fate(std::size_t mutator_value, MutatorFate fate) {
  auto& fates = outcome_.mutator_fates;
  fates.resize(std::max(fates.size(), mutator_value + 1));
  fates[mutator_value] = std::max(fates[mutator_value], fate);
}

bool Search::would_be_dropped() const {
  const auto& method = *task_.method;
  if (is_uncounted_blank()) return verdict().fires;
  if (!method.valid_only || steps() == 0 || !verdict().fires) return false;
  std::vector<float> valid(input_.size());
  space().make_valid(input_, valid);
  return method.validity->strangeness(valid, {}) > 1;
}

// Of those that make the oracle fire, the one that differs in the fewest features.
Twin Search::telling_twin() const {
  Twin best;
  for (std::size_t index = 0; index < twin_scores_.size(); ++index) {
    const auto one = std::span{twin_scores_}.subspan(index, 1);
    if (!oracle().judge({scores_, seed_scores_, truth(), one, float_noise()}).firm) continue;
    std::vector<float> row{input_.begin(), input_.end()};
    oracle().make_twin(index, row);
    Twin twin;
    for (std::uint32_t i = 0; i < row.size(); ++i) {
      if (row[i] != input_[i]) twin.changes.push_back({i, row[i]});
    }
    twin.output = answers_to(one.front());
    if (best.output.empty() || twin.changes.size() < best.changes.size()) best = std::move(twin);
  }
  return best;
}

void Search::take_backward_pass() const {
  const auto& method = *task_.method;
  if (method.penalty == 0) return;
  std::vector<float> toward_strange(input_.size());
  if (method.validity->strangeness(input_, toward_strange) < 1) return;
  for (std::size_t i = 0; i < input_.size(); ++i)
    gradient_.gradient[i] -= method.penalty * toward_strange[i];
}

std::optional<int> Search::first_broken() const {
  for (int model = 0; model < models(); ++model) {
    const auto& of = graph(model);
    // The built-in softmax of finite logits is finite; a model's own may not be.
    const bool has_own_end = of.last() != of.scores() && !of.ends_in_softmax();
    const auto last = has_own_end ? reader_.values_of(model, of.last()) : Scores{};
    if (!all_finite(scores_[model]) || !all_finite(last)) return model;
  }
  return std::nullopt;
}

Verdict Search::verdict() const {
  if (broken_) return {true, true};
  if (outcome_.set_aside) return {};
  const auto finite = [](const std::vector<Scores>& all) {
    return std::ranges::all_of(all, all_finite);
  };
  if (!finite(seed_scores_) || !std::ranges::all_of(twin_scores_, finite)) return {};
  return oracle().judge(at_hand());
}

bool Search::fires() const {
  return task_.method->generator->traits.mode == Mode::kSound ? verdict().firm : verdict().fires;
}

std::vector<float> Search::answers_to(std::span<const Scores> scores) const {
  std::vector<float> answers;
  for (const auto& one : scores) {
    if (all_finite(one)) {
      oracle().comparison->add_answer(one, answers);
    } else {
      answers.insert(answers.end(), output().answer_size(), INFINITY);
    }
  }
  return answers;
}

int Search::choose_target(std::optional<std::int64_t> target) const {
  return models() == 1 ? 0 : static_cast<int>(target.value_or(rng("target").below(models())));
}

void Search::confirm() {
  auto& finding = outcome_.findings.back();
  finding.confirmed = verdict().firm;
  if (finding.confirmed && !broken_) finding.twin = telling_twin();
  if (broken_) {
    finding.bad_model = *broken_;
    finding.bad_layer = reader_.first_bad_layer(*broken_);
    if (finding.bad_layer.empty()) finding.bad_layer = "output";
  }
  const bool blank = is_uncounted_blank();
  if (blank) ++outcome_.blank;
  if (blank || (task_.method->valid_only && finding.step > 0 && !finding.resembles_data()))
    outcome_.findings.pop_back();
}

Search::MaybeWait Search::report(std::size_t step, bool keep_raw) {
  if (keep_raw && step > 0) keep_raw_input();
  guide_.cover();
  valid_.resize(input_.size());
  space().make_valid(input_, valid_);
  auto& finding = outcome_.findings.emplace_back(
      Finding{.seed = task_.seed,
              .step = static_cast<std::uint32_t>(step),
              .output = answers(),
              .input = task_.method->keeps_inputs ? space().encode(valid_) : Encoded{},
              .mutations = std::exchange(mutations_, {})});
  measure_distances(seed_, valid_, space(), finding);
  if (const auto& validity = task_.method->validity)
    finding.strangeness = validity->strangeness(valid_, {});
  if (std::ranges::equal(input_, valid_)) {
    confirm();
    return {true};
  }
  ask(Request::kConfirm, valid_);
  return {false};
}

Search::MaybeWait Search::report_mutant(std::vector<MutationStep> steps) {
  mutations_ = std::move(steps);
  return report(mutations_.size());
}

std::suspend_always Search::recall(std::span<const float> input) {
  ask(Request::kRevisit, input);
  return {};
}

Search::MaybeWait Search::revisit(std::span<const float> input) {
  if (input_.data() != valid_.data()) return {true};
  ask(Request::kRevisit, input);
  return {false};
}

}  // namespace dxrun
