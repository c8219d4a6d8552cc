#include "experiment/domain/domain.hpp"

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"
#include "data/words.hpp"
#include "experiment/output_sample.hpp"
#include "model/text/text_model.hpp"

namespace dxrun {
namespace {

Value table_or_empty(Options& options, const std::string& key) {
  const auto* given = options.raw(key);
  if (given != nullptr && !given->is_table()) options.reject(key, "must be a table");
  return given != nullptr && given->is_table() ? *given : Value{};
}

void require_training_data(Domain& domain, Options& options) {
  if (!domain.splits.contains("train")) {
    options.reject("splits", "needs a split named train, since some models have no weights");
    return;
  }
  const auto data = domain.splits.load("train", options.problems());
  if (data && !data->labelled())
    options.reject("splits", "train needs labels, since some models have no weights");
}

// With a name too few or too many, every label behind that place would mean another class. A model
// that is trained here learns the labels as they are.
void require_a_name_for_each_class(const Domain& domain, Options& options) {
  const auto& names = domain.space.classes;
  const auto output = domain.output();
  if (!names || !output.has_classes() || domain.models.front()->file.empty()) return;
  const auto classes = std::max<std::size_t>(output.size, 2);
  if (names->size() == classes) return;
  options.reject("input",
                 "the models give {} classes, but the labels or input.classes name {}, from {} to "
                 "{}; set input.classes to all {} names, in the order of the models' outputs",
                 classes, names->size(), shown(names->front()), shown(names->back()), classes);
}

}  // namespace

Value read_domain_table(const Value& name_or_path) {
  const auto& name = *name_or_path.as<std::string>();
  const bool is_path = name.ends_with(".toml") || name.find('/') != std::string::npos;
  const auto file =
      is_path ? name_or_path.where.folder() / name : configs_folder() / (name + ".toml");
  if (is_present(file)) return read_toml(file);
  throw InputError{"{}: domain = \"{}\": {}", name_or_path.where.text(), name,
                   is_path ? "no such file: " + file.string()
                           : "is not known; " + suggest(name, shipped_domains())};
}

void choose_split_files(Value& domain) {
  const auto is_found = [](const Value& split) {
    Problems ignored;
    Options options{split, "", ignored};
    return std::ranges::any_of(kInputKinds, [&](const InputTraits& kind) {
      return options.has(kind.split_key) &&
             DataFile{options, std::string{kind.split_key}, "", Catalogue{}}.found();
    });
  };
  auto* splits = domain.find("splits");
  if (splits == nullptr || !splits->is_table()) return;
  for (auto& [name, split] : std::get<Value::Entries>(splits->data)) {
    const auto* other = split.find("otherwise");
    if (other == nullptr || !other->is_table()) continue;
    if (!is_found(split) && is_found(*other)) {
      split = Value{*other};
    } else {
      split.erase("otherwise");
    }
  }
}

Domain read_domain(Options& options, const std::vector<std::string>& protected_names) {
  const Catalogue catalogue;
  Domain domain;
  domain.name = options.text("name", "custom", "the domain's name");
  domain.space = read_input_space(options.table("input"), catalogue, protected_names);
  domain.splits = Splits{options, domain.name, domain.space, catalogue};
  auto& training = options.table("training");
  domain.training = {
      read_recipe(training),
      training.integer_or("all", "count", {}, kAtLeastOne, "at most so many training images"),
      Rng(training.integer("rng_seed", 0, {0, 9e18}, "for initial weights and order"))};
  domain.oracle = table_or_empty(options, "oracle");
  domain.defaults = table_or_empty(options, "defaults");

  read_models(options, catalogue, domain);
  if (options.problems().empty()) require_a_name_for_each_class(domain, options);
  const auto untrained = [](const auto& model) {
    return model->file.empty() && !model->layers.empty();
  };
  if (std::ranges::any_of(domain.models, untrained)) require_training_data(domain, options);
  return domain;
}

std::vector<double> Domain::deviations_on(const Dataset& data) {
  if (known_deviations.contains(&data)) return known_deviations[&data];
  OutputSample sample;
  if (const auto& model = *models.front(); !model.file.empty()) {
    sample = {model, data};
  } else {
    for (std::size_t row = 0; row < data.size(); ++row)
      sample.scores.push_back({static_cast<float>(data.value(row))});
  }
  return known_deviations[&data] = sample.deviations();
}

std::vector<std::string> Domain::notes_on_cut_texts() const {
  std::vector<std::string> notes;
  for (const auto& [split, data] : splits.loaded()) {
    std::ranges::move(dxrun::notes_on_cut_texts(models, *data, "the " + split + " split"),
                      std::back_inserter(notes));
  }
  return notes;
}

std::string Domain::models_hash() const {
  Sha256 hash;
  hash.add(stand_ins.note);
  for (const auto& model : models) hash.add(model->sha256);
  return hash.hex();
}

}  // namespace dxrun
