#include "coverage/surprise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace dxrun {

SurpriseGauge::Settings SurpriseGauge::Settings::read(Options& options, std::optional<double> upper,
                                                      const Layouts& layouts) {
  Settings settings;
  settings.upper = upper ? options.number("upper", *upper, kPositive, "where the last bucket ends")
                         : options.number_or(
                               "auto", "upper", {}, kPositive,
                               "where the last bucket ends; by default the profile sets both ends");
  settings.buckets = options.integer("buckets", 1000, {1, 1e7}, "of equal width");
  settings.layers = LayerChoice::read(options, "last_hidden", layouts);
  return settings;
}

void SurpriseGauge::observe(const Activations& activations, Observation& out) const {
  observe_each(std::array{&activations}, {&out, 1});
}

// A score scans thousands of traces, and every arm of a comparison measures the same seeds.
void SurpriseGauge::observe_each(std::span<const Activations* const> inputs,
                                 std::span<Observation> out) const {
  constexpr std::size_t kRemembered = std::size_t{1} << 17U;
  struct Open {
    std::vector<Query> queries;
    std::vector<std::pair<std::size_t, Hash>> inputs;
  };
  recent_.resize(kRemembered);
  std::map<std::size_t, Open> by_class;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const int predicted = inputs[i]->predicted;
    auto trace = inputs[i]->of(neurons);
    std::array chains{Rng{1}.stream(predicted), Rng{2}.stream(predicted)};
    for (const float value : trace) {
      for (auto& chain : chains) chain = chain.stream(std::bit_cast<std::uint32_t>(value));
    }
    const Hash hash{chains[0].key(), chains[1].key()};
    if (const auto& known = recent_[hash[0] % kRemembered]; known.hash == hash) {
      put_in_bucket(known.surprise, out[i]);
    } else {
      by_class[predicted].queries.push_back({std::move(trace)});
      by_class[predicted].inputs.emplace_back(i, hash);
    }
  }
  for (auto& [predicted, open] : by_class) {
    answer(predicted, open.queries);
    for (auto query = open.queries.begin(); const auto& [i, hash] : open.inputs) {
      recent_[hash[0] % kRemembered] = {hash, query->surprise};
      put_in_bucket(query++->surprise, out[i]);
    }
  }
}

// Buckets are closed on the right.
void SurpriseGauge::put_in_bucket(double value, Observation& out) const {
  out.surprise = value;
  if (!(value > lower && value <= upper)) return;
  const auto count = static_cast<double>(items());
  const double bucket =
      std::clamp(std::ceil(count * (value - lower) / (upper - lower)), 1.0, count);
  out.items.push_back(static_cast<std::size_t>(bucket) - 1);
}

// -(surprise - the bucket's centre)^2
double SurpriseGauge::steer(std::size_t item, const Activations& now, NeuronTerms& terms) const {
  Query query{.trace = now.of(neurons), .wants_gradient = true};
  answer(now.predicted, {&query, 1});
  const auto& gradient = query.gradient;
  const double centre =
      lower + ((static_cast<double>(item) + 0.5) * (upper - lower) / static_cast<double>(items()));
  const double off = query.surprise - centre;
  if (!std::isfinite(off)) return 0;
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    if (gradient[i] != 0) terms.push_back({neurons[i], static_cast<float>(-2 * off * gradient[i])});
  }
  return -off * off;
}

WhitenedSurprise::Pooling WhitenedSurprise::Pooling::read(Options& options, Pooling usual,
                                                          const LayerChoice& layers,
                                                          const Layouts& layouts) {
  for (const auto& layout : layouts) {
    if (const auto width = layers.neurons(layout).size(); width > Whitening::kWidest) {
      options.reject("layers", "has {} neurons; a covariance takes at most {}", width,
                     Whitening::kWidest);
    }
  }
  return {options.number("min_variance", usual.least_variance, kNonNegative,
                         "neurons that vary less in a class are left out"),
          options.flag("by_class", true, "compare with the inputs of the predicted class only"),
          usual.keeps_traces};
}

WhitenedSurprise::WhitenedSurprise(const Subject& subject, const Settings& settings,
                                   Pooling pooling)
    : SurpriseGauge{subject, settings}, pooling_{pooling}, fits_range_{!settings.upper} {
  const auto whiten = [&](std::size_t pool) {
    const auto own = traces_of(subject, pool);
    const Whitening whitening{own, neurons.size(), pooling.least_variance};
    std::string bytes;
    whitening.save(bytes);
    whitened(whitening, own).save(bytes);
    return bytes;
  };
  for (const auto& result :
       subject.parallel.map(pooling.by_class ? subject.profile->classes() : 1, whiten)) {
    std::string_view bytes{result};
    pools_.emplace_back(bytes);
    traces_.emplace_back(bytes);
  }
}

std::vector<float> WhitenedSurprise::traces_of(const Subject& subject, std::size_t pool) const {
  return subject.profile->traces(neurons, pooling_.by_class ? std::optional{pool} : std::nullopt);
}

PointSet WhitenedSurprise::whitened(const Whitening& whitening,
                                    std::span<const float> traces) const {
  std::vector<float> rows;
  const auto kept = pooling_.keeps_traces && whitening.axes() > 0 ? traces.size() : 0;
  for (std::size_t first = 0; first < kept; first += neurons.size()) {
    const auto z = whitening.apply(traces.subspan(first, neurons.size()));
    rows.insert(rows.end(), z.begin(), z.end());
  }
  return PointSet{rows, whitening.axes()};
}

// A pool finds its own traces less surprising than new ones. So some traces are scored twice:
// against the whole pool, and against the pool without them.
std::vector<double> WhitenedSurprise::usual_surprises(const Subject& subject,
                                                      std::size_t pool) const {
  constexpr std::size_t kMostHeldOut = 200;
  constexpr std::size_t kLeastStride = 10;
  if (pools_[pool].axes() == 0) return {};
  const auto own = traces_of(subject, pool);
  const auto count = own.size() / neurons.size();
  const auto stride = std::max(kLeastStride, count / kMostHeldOut);
  std::vector<Query> queries;
  std::vector<float> rest;
  for (std::size_t row = 0; row < count; ++row) {
    const auto trace = std::span{own}.subspan(row * neurons.size(), neurons.size());
    auto& into = row % stride == 0 ? queries.emplace_back().trace : rest;
    into.insert(into.end(), trace.begin(), trace.end());
  }
  answer_in_pool(pools_[pool], traces_[pool], queries);
  auto surprises = to_vector(queries, &Query::surprise);
  const Whitening without{rest, neurons.size(), pooling_.least_variance};
  if (without.axes() == 0) return surprises;
  answer_in_pool(without, whitened(without, rest), queries);
  for (const auto& query : queries) surprises.push_back(query.surprise);
  return surprises;
}

// The buckets start just below the usual surprises, and go as far again above them.
void WhitenedSurprise::fit_range(const Subject& subject) {
  constexpr double kUsualShare = 0.99;
  constexpr double kRoomBelow = 0.1;
  if (!fits_range_) return;
  std::vector<double> all;
  for (const auto& bytes : subject.parallel.map(pools_.size(), [&](std::size_t pool) {
         return to_bytes(usual_surprises(subject, pool));
       })) {
    std::ranges::copy_if(from_bytes<double>(bytes), std::back_inserter(all),
                         [](double surprise) { return std::isfinite(surprise); });
  }
  if (all.empty()) return;
  std::ranges::sort(all);
  const double high = all[static_cast<std::size_t>(kUsualShare * static_cast<double>(all.size()))];
  const double width = high > all.front() ? high - all.front() : 1;
  lower = all.front() - (kRoomBelow * width);
  upper = high + width;
}

void WhitenedSurprise::answer(std::size_t predicted, std::span<Query> queries) const {
  const auto pool = pooling_.by_class ? predicted : 0;
  if (pool < pools_.size() && pools_[pool].axes() > 0)
    answer_in_pool(pools_[pool], traces_[pool], queries);
}

std::string WhitenedSurprise::remark() const {
  const auto singular =
      std::ranges::count_if(pools_, [](const auto& pool) { return pool.ridge() > 0; });
  std::vector<std::string> parts;
  if (fits_range_) parts.push_back(fmt::format("the buckets span {:.4g} to {:.4g}", lower, upper));
  if (singular > 0) {
    parts.push_back(fmt::format(
        "{} of {} covariances were singular, and got up to {:.3g} on their diagonals", singular,
        pools_.size(), std::ranges::max(pools_, {}, &Whitening::ridge).ridge()));
  }
  return join(parts, "; ");
}

}  // namespace dxrun
