#pragma once

#include "experiment/domain/model_list.hpp"
#include "experiment/domain/splits.hpp"
#include "experiment/trainer.hpp"

namespace dxrun {

// Data, models and defaults that belong together, such as MNIST and its three LeNets.
struct Domain {
  std::string name;
  InputSpace space;
  Splits splits;
  Models models;  // those that have no weight file hold zeros until they are trained
  ModelCopies copies;
  StandIns stand_ins;
  Value oracle;
  Value defaults;  // by plug-in name, and `constraint`: the name of the one to use
  struct {
    Recipe recipe;
    std::optional<std::int64_t> count;
    Rng rng;
  } training;

  // Not for an ONNX model or a copy.
  bool is_trainable(std::size_t model) const {
    return !models.at(model)->layers.empty() && !copies.contains(model);
  }
  std::string models_hash() const;
  // That of all its models.
  OutputSpec output() const {
    return models.empty() ? OutputSpec{} : models.front()->graph.output();
  }
  // Of each of the first model's scores, or of the labels where it is still to be trained.
  std::vector<double> deviations_on(const Dataset& data);

  std::map<const Dataset*, std::vector<double>> known_deviations;
  // Why its models cannot be searched, though they can be inspected.
  std::vector<std::string> open_questions;
};

// The table of a domain that is given by its name in configs/ or by its path.
Value read_domain_table(const Value& name_or_path);

// Records what is wrong in options.problems().
Domain read_domain(Options& options);

// Replaces each split whose inputs are missing by its table `otherwise`, if that has them. A result
// so stores the files that were read.
void choose_split_files(Value& domain);

}  // namespace dxrun
