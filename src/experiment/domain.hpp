#pragma once

#include <map>

#include "data/source.hpp"
#include "experiment/trainer.hpp"

namespace dxrun {

// The table of a domain that is given by its name in configs/ or by its path.
Value read_domain_table(const Value& name_or_path);

// Data, models and defaults that belong together, such as MNIST and its three LeNets.
class Domain {
 public:
  // Reads the models and records what is wrong in options.problems(). Data is read on demand.
  explicit Domain(Options& options);

  const std::string& name() const { return name_; }
  const InputSpace& space() const { return space_; }
  // By plug-in name, and `constraint`: the name of the one to use.
  const Value& defaults() const { return defaults_; }
  const Value& oracle() const { return oracle_; }
  // Those that have no weight file hold zeros until train_missing().
  const Models& models() const { return models_; }

  // Empty unless something stands in for the real data or models.
  const std::string& stand_in_note() const { return stand_in_note_; }
  bool stand_in_data() const { return stand_in_file_.has_value(); }

  std::vector<std::string> split_names() const;
  // Null, with a problem recorded, where it cannot be read.
  std::shared_ptr<const Dataset> load_split(const std::string& name, Problems& problems);
  // One that has been loaded.
  const std::shared_ptr<const Dataset>& split(const std::string& name) const {
    return loaded_.at(name);
  }
  std::string models_hash() const;
  // Of the splits loaded so far.
  std::string data_hash() const;
  // Those splits, with their sizes and hashes.
  Table data_table() const;

  // The recipe and the first model's size, as a file of published values states them.
  Value training_facts() const;
  // Not for an ONNX model or a copy.
  bool is_trainable(std::size_t model) const;
  // Of the back ends that train_missing() has work for.
  std::string training_identity() const;
  // Needs the training split. The job that makes a model's weights from scratch.
  TrainingJob training_job(std::size_t model) const;
  // With `rough`, a long training that is not cached is cut short. Returns the models that it was
  // for.
  std::vector<std::size_t> train_missing(WorkQueue& queue, bool rough = false);

 private:
  // A model that is another one at a reduced precision.
  struct Copy {
    std::string name;
    std::size_t source = 0;
    std::string precision;
  };

  static Copy read_copy(Options& table, const std::vector<std::string>& earlier);
  void make_copies();
  void read_data(Options& options, const Catalogue& catalogue);
  void read_models(Options& options, const Catalogue& catalogue);
  // Returns whether models trained here replace the weight files.
  bool choose_stand_ins(Options& stand_in, bool weights_missing);
  Dataset read_split(const std::string& name) const;

  std::string name_;
  InputSpace space_;
  Value defaults_;
  Value oracle_;
  Models models_;
  std::map<std::size_t, Copy> copies_;  // by model
  int known_classes_ = 0;               // 0 where the first model could not be read
  Recipe recipe_;
  std::optional<std::int64_t> training_count_;
  Rng training_rng_;
  std::map<std::string, Source> splits_;
  std::map<std::string, std::shared_ptr<const Dataset>> loaded_;
  std::optional<fs::path> stand_in_file_;
  std::size_t stand_in_train_per_class_ = 0;
  std::string stand_in_note_;
};

}  // namespace dxrun
