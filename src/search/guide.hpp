#pragma once

#include "search/mode.hpp"
#include "search/reader.hpp"
#include "search/task.hpp"

namespace dxrun {

// How guidance enters a generator's objective.
struct Steering {
  float weight = 0;
  bool unit = true;     // each goal's derivative by the neurons is scaled to length 1
  bool revive = false;  // a ReLU that is off is raised by its pre-activation

  static Steering read(Options& options, const std::string& key, double weight, Mode mode);
};

struct Aim {
  int model = 0;
  Goal goal;
  float weight = 1;
};

// One search's view of the guide: the coverage as the round began, and its own additions. "The
// input" is the last one evaluated.
class Guide {
 public:
  Guide(const Task& task, Reader reader);

  explicit operator bool() const { return !frozen_.empty(); }
  const Criterion& criterion() const { return *criterion_; }
  const ModelCoverage& coverage(int model) const {
    return own_[model].suite ? own_[model] : frozen_[model];
  }
  const Activations& activations(int model);

  // Where pairs of inputs count, this also covers the input, as the first of the pair.
  std::optional<Goal> pick(int model, Rng& rng);
  // One for each model that has any.
  std::vector<Aim> pick_each(Rng& rng);
  void steer(std::span<const Aim> aims, Steering steering, std::vector<Term>& objective);
  void push(int model, std::span<const NeuronTerm> terms, Steering steering,
            std::vector<Term>& objective) const;

  // What covering the input would add, as a share of all items or else of the count so far.
  double gain(int model);
  // Each counts an evaluation once, however often it is called.
  void cover(int model);
  void cover();
  // Only if that adds coverage, which it returns.
  bool cover_if_new(int model);
  // The input is to cover nothing, even as a finding.
  void leave_out();
  void change_corpus(CorpusChange change) { additions_.push_back({.corpus = change}); }

  void meet_next_input(bool may_cover);
  std::vector<Addition> take_additions() { return std::move(additions_); }

 private:
  struct Current {
    bool read = false;
    bool covered = false;
    Activations activations;
  };

  std::optional<Observation> observe(int model);

  const Criterion* criterion_;
  bool counts_items_once_;
  std::optional<float> weight_;
  std::span<const ModelCoverage> frozen_;
  Reader reader_;
  std::vector<ModelCoverage> own_;  // each branches off at its first addition
  std::vector<Current> current_;
  std::vector<Addition> additions_;
  NeuronTerms terms_;
};

}  // namespace dxrun
