#include "search/guide.hpp"

#include <cmath>

#include "coverage/gauge.hpp"

namespace dxrun {

Steering Steering::read(Options& options, const std::string& key, double weight, Mode mode) {
  const double given = options.number(key, weight, kNonNegative, "the weight of the guide");
  const auto scale = options.choice("guide_scale", "unit", {"unit", "own"},
                                    "the length of the guide's derivative by the neurons");
  if (given != 0) options.mark_idle(kWithoutGuide, {key});
  options.mark_idle(kWithStudyWeights, {key});
  options.mark_idle(kWithoutGuide, {"guide_scale"});
  options.mark_idle(kWithUnitGoals, {"guide_scale"});
  return {static_cast<float>(given), scale == "unit", mode == Mode::kSound};
}

Guide::Guide(const Task& task, Reader reader)
    : criterion_{task.method->guide.criterion.get()},
      counts_items_once_{task.method->counts_items_once()},
      weight_{task.method->guide_weight},
      frozen_{task.guides},
      reader_{reader},
      own_(frozen_.size()),
      current_(frozen_.size()) {
  for (auto& current : current_)
    current.activations.label = class_label(*reader.models.front(), *task.data, task.seed);
}

void Guide::meet_next_input(bool may_cover) {
  for (auto& current : current_) {
    current.read = false;
    current.covered = !may_cover;
  }
}

const Activations& Guide::activations(int model) {
  auto& current = current_[model];
  if (!std::exchange(current.read, true))
    reader_.activations(model, *frozen_[model].neurons, current.activations);
  return current.activations;
}

std::optional<Goal> Guide::pick(int model, Rng& rng) {
  if (criterion_->items_are_neurons) return Goal{pick_item(*coverage(model).suite->bitmap(), rng)};
  if (!activations(model).finite) return std::nullopt;
  if (criterion_->kind == Traits::Kind::kPairs) cover(model);
  return coverage(model).suite->pick(activations(model), rng);
}

std::vector<Aim> Guide::pick_each(Rng& rng) {
  std::vector<Aim> aims;
  for (int model = 0; model < std::ssize(frozen_); ++model) {
    if (auto goal = pick(model, rng)) aims.push_back({model, std::move(*goal)});
  }
  return aims;
}

void Guide::steer(std::span<const Aim> aims, Steering steering, std::vector<Term>& objective) {
  steering.weight = weight_.value_or(steering.weight);
  if (steering.weight == 0) return;
  for (const auto& [model, goal, weight] : aims) {
    terms_.clear();
    if (criterion_->items_are_neurons) {
      terms_.push_back({goal.item, 1});
    } else if (activations(model).finite) {
      coverage(model).suite->steer(goal, activations(model), terms_);
    }
    double squares = 0;
    for (const auto& term : terms_) squares += double{term.weight} * term.weight;
    if (!std::isnormal(squares)) continue;
    const double scale = steering.unit ? weight / std::sqrt(squares) : weight;
    for (auto& term : terms_) term.weight = static_cast<float>(term.weight * scale);
    push(model, terms_, steering, objective);
  }
}

void Guide::push(int model, std::span<const NeuronTerm> terms, Steering steering,
                 std::vector<Term>& objective) const {
  steering.weight = weight_.value_or(steering.weight);
  if (steering.weight == 0) return;
  for (const auto& term : terms) {
    objective.push_back(reader_.term(model, *frozen_[model].neurons, term, steering.revive));
    objective.back().weight *= steering.weight;
  }
}

std::optional<Observation> Guide::observe(int model) {
  if (!activations(model).finite) return std::nullopt;
  Observation observation;
  frozen_[model].suite->observe(activations(model), observation);
  return observation;
}

double Guide::gain(int model) {
  const auto observation = observe(model);
  if (!observation) return 0;
  const auto before = coverage(model).suite->score();
  const double gained = coverage(model).suite->gain(*observation);
  if (gained <= 0) return 0;
  // A placebo has so many items that its share would never pass a generator's threshold.
  if (criterion_->hashes_input) return 1;
  return gained /
         (before.total > 0 ? static_cast<double>(before.total) : std::max(before.covered, gained));
}

void Guide::cover(int model) {
  if (std::exchange(current_[model].covered, true)) return;
  auto observation = observe(model);
  if (!observation) return;
  if (counts_items_once_) {
    const auto& covered = *coverage(model).suite->bitmap();
    std::erase_if(observation->items, [&](std::size_t item) { return covered.test(item); });
  }
  if (observation->items.empty() && observation->record.empty()) return;
  if (!own_[model].suite) own_[model] = frozen_[model].branch();
  own_[model].add(*observation);
  additions_.push_back({static_cast<std::uint32_t>(model), std::move(*observation)});
}

bool Guide::cover_if_new(int model) {
  const auto before = additions_.size();
  if (counts_items_once_ || gain(model) > 0) cover(model);
  return additions_.size() > before;
}

void Guide::leave_out() {
  for (auto& current : current_) current.covered = true;
}

void Guide::cover() {
  for (int model = 0; model < std::ssize(frozen_); ++model) cover(model);
}

}  // namespace dxrun
