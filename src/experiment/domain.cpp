#include "experiment/domain.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"
#include "data/catalogue/packaged.hpp"
#include "model/entry.hpp"

namespace dxrun {
namespace {

Value table_or_empty(Options& options, const std::string& key) {
  const auto* given = options.raw(key);
  if (given != nullptr && !given->is_table()) options.reject(key, "must be a table");
  return given != nullptr && given->is_table() ? *given : Value{};
}

int classes_of(const Model& model) { return model.graph[model.graph.scores()].shape.channels; }

std::string read_model_name(Options& table, const std::vector<std::string>& earlier) {
  auto name = table.text("name", fmt::format("model{}", earlier.size()), "the model's name");
  if (std::ranges::count(earlier, name) > 0) table.reject("name", "another model has that name");
  if (name.empty() || name.front() == '.' || name.find_first_of("/\n") != std::string::npos) {
    table.reject("name", "must be usable as a file name");
  }
  return name;
}

}  // namespace

Value read_domain_table(const Value& name_or_path) {
  const auto& name = *name_or_path.as<std::string>();
  const bool is_path = name.ends_with(".toml") || name.find('/') != std::string::npos;
  const auto file =
      is_path ? name_or_path.where.folder() / name : configs_folder() / (name + ".toml");
  if (is_present(file)) return read_toml(file);
  throw InputError{fmt::format("{}: domain = \"{}\": {}", name_or_path.where.text(), name,
                               is_path
                                   ? "no such file: " + file.string()
                                   : "is not known; " + suggest(name, shipped_names("configs")))};
}

Domain::Domain(Options& options)
    : name_{options.text("name", "custom", "the domain's name")},
      space_{read_input_space(options.table("input"), Catalogue{})} {
  const Catalogue catalogue;
  read_data(options, catalogue);
  auto& training = options.table("training");
  recipe_ = read_recipe(training);
  training_count_ =
      training.integer_or("all", "count", {}, kAtLeastOne, "at most so many training images");
  training_rng_ = Rng(training.integer("rng_seed", 0, {0, 9e18}, "for initial weights and order"));
  oracle_ = table_or_empty(options, "oracle");
  defaults_ = table_or_empty(options, "defaults");
  read_models(options, catalogue);
  if (std::ranges::none_of(
          models_, [](const auto& model) { return model->file.empty() && !model->layers.empty(); }))
    return;
  if (splits_.contains("train")) {
    const auto data = load_split("train", options.problems());
    if (data && !data->labelled())
      options.reject("splits", "train needs labels, since some models have no weights");
  } else {
    options.reject("splits", "needs a split named train, since some models have no weights");
  }
}

void Domain::read_data(Options& options, const Catalogue& catalogue) {
  auto& splits = options.table("splits");
  for (const auto& name : splits.keys())
    splits_.emplace(name, Source{splits.table(name), space_, catalogue});
  if (splits_.empty()) options.reject("splits", "is required, as in [splits.test]");
}

// Stand-ins replace what is absent altogether. Where only some files are missing, that is an error.
bool Domain::choose_stand_ins(Options& stand_in, bool weights_missing) {
  const auto file = stand_in.text("package_file", {}, "a CSV file in a Python package");
  stand_in_train_per_class_ =
      stand_in.integer("train_per_class", {}, kAtLeastOne, "its training share");
  const auto summary = stand_in.text("summary", "packaged data", "what that file holds");
  const bool keep =
      stand_in.flag("keep_weights", false, "use the weight files with the stand-in data too");
  const auto fetch = stand_in.text("fetch", {}, "what `dxrun fetch` needs to get the real things");
  if (std::ranges::none_of(splits_, [](const auto& split) { return split.second.found(); })) {
    stand_in_file_ = find_in_python_packages(file);
    if (!stand_in_file_) {
      stand_in.reject(
          "package_file",
          fmt::format("neither the data nor this stand-in was found; run `dxrun fetch {}`", fetch));
    }
  }
  if (!stand_in_file_ && (keep || !weights_missing)) return false;
  stand_in_note_ =
      fmt::format("STAND-INS: {}models trained here. `dxrun fetch {}` gets the real ones.",
                  stand_in_file_ ? summary + ", and " : "", fetch);
  return !keep;
}

void Domain::read_models(Options& options, const Catalogue& catalogue) {
  const auto tables = options.tables("models");
  if (tables.empty()) options.reject("models", "is required; write [[models]] above each model");
  std::vector<std::string> names;
  std::map<std::size_t, ModelEntry> entries;
  for (auto* table : tables) {
    const auto index = names.size();
    const auto name = read_model_name(*table, names);
    if (index > 0 && table->has("copy_of")) {
      copies_[index] = read_copy(*table, names);
      if (const auto source = entries.find(copies_[index].source);
          source == entries.end() ||
          source->second.model.graph[source->second.model.graph.scores()].precision !=
              Precision::kFp32) {
        table->reject("copy_of", "must name an earlier model of full precision");
      }
    } else {
      if (table->raw("copy_of") != nullptr) table->reject("copy_of", "must name an earlier model");
      entries.try_emplace(index, *table, name, space_, catalogue);
    }
    names.push_back(name);
  }

  bool replace_weights = false;
  if (options.has("stand_in")) {
    const auto named = [](const auto& one) { return one.second.weights().has_value(); };
    const auto found = [](const auto& one) {
      const auto& weights = one.second.weights();
      return weights && weights->found();
    };
    replace_weights =
        choose_stand_ins(options.table("stand_in"), std::ranges::any_of(entries, named) &&
                                                        std::ranges::none_of(entries, found));
  } else {
    options.raw("stand_in");
  }
  models_.resize(names.size());
  for (auto& [index, entry] : entries) {
    if (index > 0 && entry.sound() && entries.at(0).sound() &&
        classes_of(entry.model) != classes_of(*models_.front())) {
      tables[index]->reject(entry.model.layers.empty() ? "file" : "layers",
                            "ends in another number of classes than the first model");
    }
    if (!replace_weights) {
      entry.read_weights();
    } else if (entry.weights() &&
               (fs::path{entry.weights()->name()}.is_absolute() ||
                tables[index]->where("weights").file != options.where("stand_in").file)) {
      // The user's own file, and not the one that the stand-ins are for.
      tables[index]->reject("weights", "would not be used, because of " + stand_in_note_);
    }
    models_[index] = std::make_shared<const Model>(std::move(entry.model));
  }
  known_classes_ = !entries.empty() && entries.at(0).sound() ? classes_of(*models_.front()) : 0;
  for (auto& [index, copy] : copies_) copy.name = names[index];
  make_copies();
}

Domain::Copy Domain::read_copy(Options& table, const std::vector<std::string>& earlier) {
  const auto source =
      std::ranges::find(earlier, table.choice("copy_of", {}, earlier, "an earlier model"));
  table.set_owner("a copy");
  return {
      "", source == earlier.end() ? 0 : static_cast<std::size_t>(source - earlier.begin()),
      table.choice("precision", {}, {"fp16", "bf16"}, "what weights and results are rounded to")};
}

void Domain::make_copies() {
  for (const auto& [index, copy] : copies_) {
    models_[index] = std::make_shared<const Model>(
        reduced_copy(*models_[copy.source], copy.name, copy.precision));
  }
}

bool Domain::is_trainable(std::size_t model) const {
  return !models_.at(model)->layers.empty() && !copies_.contains(model);
}

std::string Domain::training_identity() const {
  std::string identity;
  for (std::size_t model = 0; model < models_.size(); ++model) {
    const auto& graph = models_[model]->graph;
    if (models_[model]->file.empty() && is_trainable(model))
      identity += choose_trainer(graph).training_identity(graph);
  }
  return identity;
}

std::vector<std::string> Domain::split_names() const {
  std::vector<std::string> names;
  names.reserve(splits_.size());
  for (const auto& [name, files] : splits_) names.push_back(name);
  return names;
}

Dataset Domain::read_split(const std::string& name) const {
  if (!splits_.contains(name)) {
    throw InputError{fmt::format("domain \"{}\" has no split named {}", name_, name)};
  }
  if (stand_in_file_) {
    return read_packaged_split(*stand_in_file_, space_.shape, stand_in_train_per_class_,
                               name == "train");
  }
  const auto& files = splits_.at(name);
  Problems problems;
  auto data = files.read();
  const int classes = known_classes_;
  for (std::size_t row = 0; row < data.size() && problems.empty() && classes > 1; ++row) {
    if (data.label(row) < classes) continue;
    problems.add(fmt::format("{}row {} has label {}, but the models know classes 0 to {}",
                             files.prefix(), row, data.label(row), classes - 1));
  }
  problems.throw_if_any();
  return data;
}

std::shared_ptr<const Dataset> Domain::load_split(const std::string& name, Problems& problems) {
  if (!loaded_.contains(name)) {
    auto& data = loaded_[name];
    problems.attempt([&] { data = std::make_shared<const Dataset>(read_split(name)); });
  }
  return loaded_.at(name);
}

std::string Domain::models_hash() const {
  Sha256 hash;
  hash.add(stand_in_note_);
  for (const auto& model : models_) hash.add(model->sha256);
  return hash.hex();
}

std::string Domain::data_hash() const {
  Sha256 hash;
  for (const auto& [name, data] : loaded_) hash.add(name).add(data ? data->content_hash() : "");
  return hash.hex();
}

Value Domain::training_facts() const {
  return parse_toml(
      fmt::format("parameters = {}\nepochs = {}\nbatch_size = {}\nlearning_rate = {}\ncount = {}",
                  models_.front()->graph.parameters(), recipe_.epochs, recipe_.batch_size,
                  recipe_.learning_rate,
                  training_count_ ? std::to_string(*training_count_) : "'all'"),
      "");
}

Table Domain::data_table() const {
  Table table;
  for (const auto& [name, data] : loaded_)
    table.add({{"split", name}, {"rows", data->size()}, {"sha256", data->content_hash()}});
  return table;
}

TrainingJob Domain::training_job(std::size_t model) const {
  const auto rng = training_rng_.stream(model);
  const auto& data = split("train");
  TrainingJob job{
      *models_.at(model),
      {data, std::min<std::size_t>(data->size(), training_count_.value_or(data->size()))},
      recipe_,
      rng.stream("order")};
  job.backend = &choose_trainer(job.start.graph);
  initialise_weights(job.start.graph, rng.stream("weights"));
  return job;
}

std::vector<std::size_t> Domain::train_missing(WorkQueue& queue, bool rough) {
  constexpr double kLongTraining = 5e11;  // multiply-adds of its forward passes: about a minute
  std::vector<TrainingJob> jobs;
  std::vector<std::size_t> indices;
  std::vector<std::size_t> cut_short;
  for (std::size_t model = 0; model < models_.size(); ++model) {
    if (!models_[model]->file.empty() || !is_trainable(model)) continue;
    indices.push_back(model);
    auto& job = jobs.emplace_back(training_job(model));
    models_[model].reset();  // its zeros may take gigabytes
    if (!rough || job.cost() < kLongTraining ||
        queue.from_root([&] { return is_present(job.cache_files().back()); }))
      continue;
    job.recipe.epochs = 1;
    job.data.count = std::min<std::size_t>(job.data.count, 2000);
    cut_short.push_back(model);
  }
  const auto trained = train_models(queue, jobs);
  for (std::size_t job = 0; job < indices.size(); ++job)
    models_[indices[job]] = trained[job].back();
  if (!jobs.empty()) make_copies();
  return cut_short;
}

}  // namespace dxrun
