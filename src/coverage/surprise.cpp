#include "coverage/surprise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include <fmt/format.h>

namespace dxrun {

SurpriseGauge::Settings SurpriseGauge::Settings::read(Options& options, double upper,
                                                      const Layouts& layouts) {
  Settings settings;
  settings.upper = options.number("upper", upper, kPositive, "where the last bucket ends");
  settings.buckets = options.integer("buckets", 1000, {1, 1e7}, "of equal width, from 0");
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
  if (!(value > 0 && value <= settings_.upper)) return;
  const auto count = static_cast<double>(items());
  const double bucket = std::clamp(std::ceil(count * value / settings_.upper), 1.0, count);
  out.items.push_back(static_cast<std::size_t>(bucket) - 1);
}

// -(surprise - the bucket's centre)^2
double SurpriseGauge::steer(std::size_t item, const Activations& now, NeuronTerms& terms) const {
  Query query{.trace = now.of(neurons), .wants_gradient = true};
  answer(now.predicted, {&query, 1});
  const auto& gradient = query.gradient;
  const double centre =
      (static_cast<double>(item) + 0.5) * settings_.upper / static_cast<double>(items());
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
    : SurpriseGauge{subject, settings}, by_class_{pooling.by_class} {
  const auto whiten = [&](std::size_t pool) {
    const auto own =
        subject.profile->traces(neurons, by_class_ ? std::optional{pool} : std::nullopt);
    const Whitening whitening{own, neurons.size(), pooling.least_variance};
    std::string bytes;
    whitening.save(bytes);
    std::vector<float> rows;
    const auto kept = pooling.keeps_traces && whitening.axes() > 0 ? own.size() : 0;
    for (std::size_t first = 0; first < kept; first += neurons.size()) {
      const auto z = whitening.apply(std::span{own}.subspan(first, neurons.size()));
      rows.insert(rows.end(), z.begin(), z.end());
    }
    PointSet{rows, whitening.axes()}.save(bytes);
    return bytes;
  };
  for (const auto& result :
       subject.parallel.map(by_class_ ? subject.profile->classes() : 1, whiten)) {
    std::string_view bytes{result};
    pools_.emplace_back(bytes);
    traces_.emplace_back(bytes);
  }
}

void WhitenedSurprise::answer(std::size_t predicted, std::span<Query> queries) const {
  const auto pool = by_class_ ? predicted : 0;
  if (pool < pools_.size() && pools_[pool].axes() > 0)
    answer_in_pool(pools_[pool], traces_[pool], queries);
}

std::string WhitenedSurprise::remark() const {
  const auto singular =
      std::ranges::count_if(pools_, [](const auto& pool) { return pool.ridge() > 0; });
  if (singular == 0) return "";
  return fmt::format("{} of {} covariances were singular, and got up to {:.3g} on their diagonals",
                     singular, pools_.size(),
                     std::ranges::max(pools_, {}, &Whitening::ridge).ridge());
}

}  // namespace dxrun
