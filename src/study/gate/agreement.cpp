#include "study/gate/agreement.hpp"

#include <cmath>

#include "experiment/output_sample.hpp"
#include "model/onnx/binding.hpp"

namespace dxrun {
namespace {

// A file's probabilities may have only 8 bits, so they show no logit below that of 1%.
constexpr double kLeastLogProbability = -4.605;

double squared_distance(const Scores& a, const Scores& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i)
    squares += (double{a[i]} - b[i]) * (double{a[i]} - b[i]);
  return squares;
}

void raise_to(double& largest, double error) { largest = std::fmax(largest, std::abs(error)); }

// The outer 1% on each side are moved in, or one huge output would excuse errors in all the others.
std::vector<double> winsorised_deviations(std::vector<Scores> outputs) {
  const auto outer = outputs.size() / 100;
  for (std::size_t i = 0; outer > 0 && i < outputs.front().size(); ++i) {
    auto sorted = to_vector(outputs, [&](const Scores& one) { return one[i]; });
    std::ranges::sort(sorted);
    const float low = sorted[outer];
    const float high = sorted[sorted.size() - 1 - outer];
    for (auto& one : outputs) one[i] = low < high ? std::clamp(one[i], low, high) : one[i];
  }
  OutputSample sample;
  sample.scores = std::move(outputs);
  return sample.deviations();
}

}  // namespace

std::string form_of(const Model& model) {
  const bool has_sigmoids = model.graph.output().kind == OutputKind::kTags && model.signs.sigmoid;
  if (!output_form(model.output_key).probabilities && !has_sigmoids) return "logits";
  return model.binding && model.binding->logarithms ? "logarithms of probabilities"
                                                    : "probabilities";
}

OutputComparer::OutputComparer(const Trial& trial, bool on_runtime,
                               std::vector<SampledOutput> sample)
    : trial_{trial},
      on_runtime_{on_runtime},
      both_give_logits_{form_of(*trial.models[0]) == "logits" &&
                        form_of(*trial.models[1]) == "logits"},
      sample_{std::move(sample)},
      means_(trial.models[0]->graph.output().size) {
  const auto outputs = to_vector(sample_, &SampledOutput::reference);
  deviations_ = winsorised_deviations(outputs);
  deviations_.resize(means_.size());
  std::ranges::replace(deviations_, 0.0, 1.0);
  for (const auto& one : outputs) {
    for (std::size_t i = 0; i < one.size(); ++i) means_[i] += ratio(one[i], sample_.size());
  }
  // Alternating signs keep the weights of two classes apart.
  for (Rng rng; direction_.size() < means_.size();)
    direction_.push_back((direction_.size() % 2 == 0 ? 1.0 : -1.0) * rng.uniform(0.5F, 1.5F));
}

Agreement OutputComparer::compare(std::span<const Scores> scores, std::uint32_t row) const {
  const auto& reference = scores[0];
  Agreement found{.row = row,
                  .reference_is_finite = all_finite(reference),
                  .candidate_is_finite = all_finite(scores[1])};
  if (!found.reference_is_finite) return found;
  const auto& candidate = found.candidate_is_finite ? scores[1] : reference;
  switch (trial_.models[0]->graph.output().kind) {
    case OutputKind::kClasses:
      compare_classes(reference, candidate, found);
      break;
    case OutputKind::kTags:
      compare_tags(reference, candidate, found);
      break;
    case OutputKind::kValues:
      compare_values(reference, candidate, found);
      break;
    case OutputKind::kEmbedding:
      compare_embeddings(reference, candidate, found);
      break;
    case OutputKind::kUnknown:
      break;
  }
  found.is_confident = !found.candidate_is_finite ||
                       trial_.method.oracle->comparison->differ(scores, kFloatNoise).firm;
  if (!found.candidate_is_finite) {
    const double own_loss = found.errors.reference_loss;
    const bool has_class = trial_.models[0]->graph.output().has_classes() && !std::isnan(own_loss);
    found.errors = {.reference_loss = own_loss, .loss = has_class ? 1 : kNoValue};
  }
  return found;
}

// ONNX Runtime's scores are the logarithms of what such a file gives. Normalising those would mend
// a copy whose probabilities do not sum to 1.
std::vector<double> OutputComparer::log_probabilities(std::size_t model,
                                                      const Scores& scores) const {
  std::vector<double> logarithms{scores.begin(), scores.end()};
  const auto& binding = trial_.models[model]->binding;
  if (on_runtime_ && binding && binding->form.probabilities) return logarithms;
  const double top = std::ranges::max(logarithms);
  double sum = 0;
  for (const double logit : logarithms) sum += std::exp(logit - top);
  for (auto& logit : logarithms) logit -= top + std::log(sum);
  return logarithms;
}

void OutputComparer::compare_classes(const Scores& reference, const Scores& candidate,
                                     Agreement& found) const {
  const int ours = predicted_class(reference);
  const int theirs = predicted_class(candidate);
  const float margin = trial_.method.oracle->slack();
  found.given = {ours};
  if (ours != theirs) {
    const bool is_near_tie = reference[ours] - reference[theirs] < margin &&
                             candidate[theirs] - candidate[ours] < margin;
    found.changes = {{ours, theirs, is_near_tie ? 1 : 0}};
  }
  auto& errors = found.errors;
  if (const int label = trial_.data->label(found.row); label >= 0) {
    errors.reference_loss = ours == label ? 0 : 1;
    errors.loss = theirs == label ? 0 : 1;
  }
  const auto own = log_probabilities(0, reference);
  const auto other = log_probabilities(1, candidate);
  const auto logit = [&](const Scores& scores, const std::vector<double>& logarithms, int i) {
    return both_give_logits_ ? scores[i] : std::max(logarithms[i], kLeastLogProbability);
  };
  errors.logit_scale = logit(reference, own, ours);
  for (int i = 0; i < std::ssize(own); ++i) {
    raise_to(errors.probabilities, std::exp(own[i]) - std::exp(other[i]));
    raise_to(errors.logits, logit(reference, own, i) - logit(candidate, other, i));
    errors.logit_scale -= ratio(logit(reference, own, i), own.size());
    found.projection += direction_[i] * std::exp(own[i]);
  }
}

void OutputComparer::compare_tags(const Scores& reference, const Scores& candidate,
                                  Agreement& found) const {
  const float margin = trial_.method.oracle->slack();
  const auto probability = [](double logit) { return 1 / (1 + std::exp(-logit)); };
  const auto shown = [&](double logit) {
    return both_give_logits_ ? logit
                             : std::clamp(logit, kLeastLogProbability, -kLeastLogProbability);
  };
  auto& errors = found.errors;
  errors.logit_scale = 0;
  for (int tag = 0; tag < std::ssize(reference); ++tag) {
    const float ours = reference[tag];
    const float theirs = candidate[tag];
    if (ours > 0) found.given.push_back(tag);
    if ((ours > 0) != (theirs > 0)) {
      found.changes.push_back({ours > 0 ? tag : Change::kNoTag, ours > 0 ? Change::kNoTag : tag,
                               std::max(std::abs(ours), std::abs(theirs)) < margin ? 1 : 0});
    }
    raise_to(errors.probabilities, probability(ours) - probability(theirs));
    raise_to(errors.logits, shown(ours) - shown(theirs));
    errors.logit_scale += ratio(std::abs(shown(ours)), reference.size());
    found.projection += direction_[tag] * probability(ours);
  }
}

void OutputComparer::compare_values(const Scores& reference, const Scores& candidate,
                                    Agreement& found) const {
  auto& errors = found.errors;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    const double error = std::abs(double{candidate[i]} - reference[i]) / deviations_[i];
    if (i == 0 || error > errors.values) errors.worst_value = static_cast<double>(i);
    raise_to(errors.values, error);
    found.projection += direction_[i] * (reference[i] - means_[i]) / deviations_[i];
  }
  if (reference.size() > 1) return;
  const double truth = trial_.data->value(found.row);
  errors.reference_loss = std::abs(reference.front() - truth);
  errors.loss = std::abs(candidate.front() - truth);
}

// Directions are taken from the mean, since many models' embeddings all point nearly one way.
void OutputComparer::compare_embeddings(const Scores& reference, const Scores& candidate,
                                        Agreement& found) const {
  double product = 0;
  double own_squares = 0;
  double other_squares = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    const double ours = reference[i] - means_[i];
    const double theirs = candidate[i] - means_[i];
    product += ours * theirs;
    own_squares += ours * ours;
    other_squares += theirs * theirs;
    found.projection += direction_[i] * ours;
  }
  const Scores origin(reference.size());
  const double lengths = std::sqrt(own_squares * other_squares);
  auto& errors = found.errors;
  errors.direction = lengths > 0 ? std::max(1 - (product / lengths), 0.0) : 1;
  if (reference == candidate) errors.direction = 0;
  errors.reference_length = std::sqrt(squared_distance(reference, origin));
  errors.length =
      std::abs(std::sqrt(squared_distance(candidate, origin)) - errors.reference_length);
  found.loses_neighbour = finds_neighbours() && loses_neighbour(reference, candidate, found.row);
}

// Whether the candidate's nearest input of the sample is none of the reference's nearest few.
bool OutputComparer::loses_neighbour(const Scores& reference, const Scores& candidate,
                                     std::uint32_t row) const {
  std::vector<double> ours;
  std::vector<double> theirs;
  for (const auto& other : sample_) {
    if (other.row == row) continue;
    ours.push_back(squared_distance(reference, other.reference));
    theirs.push_back(all_finite(other.candidate) ? squared_distance(candidate, other.candidate)
                                                 : INFINITY);
  }
  const double chosen = ours[std::ranges::min_element(theirs) - theirs.begin()];
  return std::cmp_greater_equal(
      std::ranges::count_if(ours, [&](double distance) { return distance < chosen; }), kNeighbours);
}

}  // namespace dxrun
