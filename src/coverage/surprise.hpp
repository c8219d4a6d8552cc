#pragma once

#include <array>

#include "coverage/gauge.hpp"
#include "coverage/geometry/point_set.hpp"
#include "coverage/geometry/whitening.hpp"

namespace dxrun {

// Kim, Feldt and Yoo 2019: buckets of how surprising an input's activations are to the profile.
class SurpriseGauge : public Gauge {
 public:
  struct Settings {
    std::size_t buckets = 0;
    std::optional<double> upper;  // absent where the profile sets both ends
    LayerChoice layers;

    static Settings read(Options& options, std::optional<double> upper, const Layouts& layouts);
    Traits traits() const {
      return {.profiled = true,
              .traced = layers,
              .layered = false,
              .goals_add_up = false,
              .scores_inputs = true};
    }
  };

  SurpriseGauge(const Subject& subject, Settings settings)
      : neurons{settings.layers.neurons(subject.layout)},
        upper{settings.upper.value_or(1)},
        settings_{std::move(settings)} {}

  std::size_t items() const final { return settings_.buckets; }
  void observe(const Activations& activations, Observation& out) const final;
  void observe_each(std::span<const Activations* const> inputs,
                    std::span<Observation> out) const final;
  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const final;

 protected:
  struct Query {
    std::vector<float> trace;
    bool wants_gradient = false;
    double surprise = kNoValue;    // which stays where there is none
    std::vector<double> gradient;  // by the trace; stays empty where it is 0
  };

  // The inputs were all put into one class.
  virtual void answer(std::size_t predicted, std::span<Query> queries) const = 0;

  std::vector<std::size_t> neurons;  // of a trace
  // The buckets' two ends.
  double lower = 0;
  double upper;

 private:
  using Hash = std::array<std::uint64_t, 2>;
  struct Remembered {
    Hash hash{};
    double surprise = 0;
  };

  void put_in_bucket(double value, Observation& out) const;

  Settings settings_;
  mutable std::vector<Remembered> recent_;
};

// Likelihood and Mahalanobis distance both start from a whitening of each pool of traces.
class WhitenedSurprise : public SurpriseGauge {
 public:
  struct Pooling {
    double least_variance = 0;
    bool by_class = true;
    bool keeps_traces = false;

    static Pooling read(Options& options, Pooling usual, const LayerChoice& layers,
                        const Layouts& layouts);
  };

  WhitenedSurprise(const Subject& subject, const Settings& settings, Pooling pooling);

  std::string remark() const final;

 protected:
  // A subclass's constructor calls this, since it needs answer_in_pool().
  void fit_range(const Subject& subject);

 private:
  std::vector<float> traces_of(const Subject& subject, std::size_t pool) const;
  PointSet whitened(const Whitening& whitening, std::span<const float> traces) const;
  std::vector<double> usual_surprises(const Subject& subject, std::size_t pool) const;
  void answer(std::size_t predicted, std::span<Query> queries) const final;
  // `traces` are the pool's own, whitened, where those are kept.
  virtual void answer_in_pool(const Whitening& whitening, const PointSet& traces,
                              std::span<Query> queries) const = 0;

  Pooling pooling_;
  bool fits_range_;
  std::vector<Whitening> pools_;
  std::vector<PointSet> traces_;  // by pool
};

}  // namespace dxrun
