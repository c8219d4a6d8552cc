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
    double upper = 0;
    LayerChoice layers;

    static Settings read(Options& options, double upper, const Layouts& layouts);
    Traits traits() const {
      return {.profiled = true,
              .traced = layers,
              .layered = false,
              .goals_add_up = false,
              .scores_inputs = true};
    }
  };

  SurpriseGauge(const Subject& subject, Settings settings)
      : neurons{settings.layers.neurons(subject.layout)}, settings_{std::move(settings)} {}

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

 private:
  void answer(std::size_t predicted, std::span<Query> queries) const final;
  // `traces` are the pool's own, whitened, where those are kept.
  virtual void answer_in_pool(const Whitening& whitening, const PointSet& traces,
                              std::span<Query> queries) const = 0;

  bool by_class_;
  std::vector<Whitening> pools_;
  std::vector<PointSet> traces_;  // by pool
};

}  // namespace dxrun
