#pragma once

#include "experiment/domain/splits.hpp"
#include "experiment/trainer.hpp"

namespace dxrun {

// A model that is another one at a reduced precision.
struct ModelCopy {
  std::string name;
  std::size_t source = 0;
  std::string precision;
  float noise = 0;
};
using ModelCopies = std::map<std::size_t, ModelCopy>;  // by model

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
  // For the splits that have been loaded. Throws an InputError.
  std::vector<std::string> notes_on_cut_texts() const;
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

// Records what is wrong in options.problems(). `protected_names` are as in read_input_space().
Domain read_domain(Options& options, const std::vector<std::string>& protected_names);

// Its [[models]], and its [stand_in], which decides whose weights and data are read.
void read_models(Options& options, const Catalogue& catalogue, Domain& domain);
void make_copies(const ModelCopies& copies, Models& models);

// Replaces each split whose inputs are missing by its table `otherwise`, if that has them. A result
// so stores the files that were read.
void choose_split_files(Value& domain);

// The recipe and the first model's size, as a file of published values states them.
Value training_facts(const Domain& domain);

// Of the back ends that train_missing() has work for.
std::string training_identity(const Domain& domain);

// The job that makes a model's weights from scratch. Needs the training split.
TrainingJob training_job(const Domain& domain, std::size_t model);

struct TrainedModels {
  Models models;
  std::vector<std::size_t> cut_short;
};

// The domain's models, with weights for those that had none. They are passed apart from it so that
// their zeros, which may take gigabytes, can be freed first. With `rough`, a long training that is
// not cached is cut short.
TrainedModels train_missing(const Domain& domain, Models models, WorkQueue& queue,
                            bool rough = false);

}  // namespace dxrun
