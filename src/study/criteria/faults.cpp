#include "study/criteria/faults.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "data/data_file.hpp"
#include "data/formats/csv.hpp"
#include "data/formats/numbers.hpp"

namespace dxrun {
namespace {

using ClassesByName = std::map<std::string, std::vector<int>>;

Csv read_table(const fs::path& path) {
  constexpr std::size_t kMostBytes = 100'000'000;
  return {read_maybe_gzipped(path, kMostBytes), path.string(), {.header = true}};
}

ClassesByName read_labelling(const fs::path& path, const std::string& name_column,
                             const std::string& label_column) {
  const auto csv = read_table(path);
  const auto names = csv.column(name_column);
  const auto labels = csv.column(label_column);
  ClassesByName right;
  for (std::size_t row = 0; row < csv.rows(); ++row) {
    const auto [entry, is_new] = right.try_emplace(std::string{csv.cell(row, names)});
    if (!is_new) throw InputError{csv.describe(row, names) + ": is listed twice"};
    for (const auto& word : split(csv.cell(row, labels), ' ')) {
      if (word.empty()) continue;
      const auto number = parse_number(word, '.');
      if (!number || *number != std::floor(*number) || *number < 0 || *number > kLargest)
        throw InputError{csv.describe(row, labels) +
                         ": must be indices of classes, with spaces between"};
      entry->second.push_back(static_cast<int>(*number));
    }
  }
  return right;
}

// An input goes by its path, by its file's name or, if it has neither, by its row.
const std::vector<int>* classes_listed(const ClassesByName& right, const Dataset& split,
                                       std::size_t row) {
  const auto name = split.name(row).empty() ? std::to_string(row) : split.name(row);
  for (const auto& key : {name, fs::path{name}.filename().string()}) {
    if (const auto found = right.find(key); found != right.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace

FaultClusters read_fault_clusters(const fs::path& path) {
  const auto csv = read_table(path);
  const auto index = csv.column("index");
  const auto cluster = csv.column("cluster");
  const char decimal = csv.decimal_mark({index, cluster});
  FaultClusters clusters;
  for (std::size_t row = 0; row < csv.rows(); ++row) {
    const auto whole = [&](std::size_t column, int least) {
      const auto number = parse_number(csv.cell(row, column), decimal);
      if (!number || *number != std::floor(*number) || *number < least || *number > kLargest)
        throw InputError{"{}: must be a whole number from {}", csv.describe(row, column), least};
      return static_cast<std::int64_t>(*number);
    };
    if (!clusters.emplace(whole(index, 0), whole(cluster, -1)).second)
      throw InputError{csv.describe(row, index) + ": is listed twice"};
  }
  if (clusters.empty()) throw InputError{path.string() + ": lists no inputs"};
  return clusters;
}

FaultDefinitions::FaultDefinitions(Options& study) {
  for (auto* entry : study.tables("clusters")) {
    const auto model = entry->text("model", {}, "the model's name");
    if (clusters_.contains(model)) entry->reject("model", "has clusters already");
    DataFile{*entry, "file", "its mispredicted seeds, with their clusters", Catalogue{}}.attempt(
        study.problems(),
        [&](const fs::path& path) { clusters_[model] = read_fault_clusters(path); });
  }
  for (auto* entry : study.tables("labellings")) {
    const auto name = entry->text("name", {}, "in tables");
    if (name.empty() || name == "given" || labellings_.contains(name))
      entry->reject("name", R"(must differ from the others', and from "given")");
    const auto names = entry->text("name_column", "file", "that names each seed");
    const auto labels = entry->text("label_column", "label", "with the classes that are right");
    DataFile{*entry, "file", "other labels for the seeds", Catalogue{}}.attempt(
        study.problems(),
        [&](const fs::path& path) { labellings_[name] = read_labelling(path, names, labels); });
  }
}

void FaultDefinitions::prepare(Experiment& experiment, Options& study) const {
  const auto names = to_vector(experiment.domain->models, &Model::name);
  for (const auto& [model, clusters] : clusters_) {
    if (!contains(names, model))
      study.reject("clusters", "no model is named \"{}\"; {}", model, suggest(model, names));
  }
  if (labellings_.empty() || !study.problems().empty()) return;
  const auto classes = static_cast<int>(experiment.domain->output().size);
  for (const auto& arm : experiment.arms) {
    const auto& split = *experiment.domain->splits.at(arm.seeds.split);
    if (!split.labelled()) return study.reject("labellings", "need seeds with labels of their own");
    for (const auto& [name, right] : labellings_) {
      for (std::size_t row = 0; row < split.size(); ++row) {
        const auto* listed = classes_listed(right, split, row);
        if (listed == nullptr)
          return study.reject("labellings", "{} has no line for row {} {}", name, row,
                              split.name(row));
        if (!listed->empty() && std::ranges::max(*listed) >= classes)
          return study.reject("labellings", "{} has a class above {} for row {}", name, classes - 1,
                              row);
      }
    }
  }
}

std::string FaultDefinitions::content_hash() const {
  Sha256 hash;
  for (const auto& [model, clusters] : clusters_) {
    for (const auto& [row, cluster] : clusters) hash.add(model).add(row).add(cluster);
  }
  for (const auto& [name, right] : labellings_) {
    for (const auto& [input, classes] : right) hash.add(name).add(input).add(classes);
  }
  return hash.hex();
}

const FaultClusters* FaultDefinitions::clusters_of(const Model& model) const {
  const auto found = clusters_.find(model.name);
  return found != clusters_.end() ? &found->second : nullptr;
}

std::string FaultDefinitions::misfit(const InputPool& pool, const Dataset& split,
                                     const Model& model, std::span<const int> answers) const {
  const auto* clusters = clusters_of(model);
  if (clusters == nullptr) return "";
  std::size_t misfits = 0;
  std::size_t errors = 0;
  for (std::size_t i = 0; i < pool.originals; ++i) {
    const bool is_wrong = answers[i] != pool.inputs.label(i);
    errors += is_wrong ? 1 : 0;
    misfits += is_wrong != clusters->contains(pool.seeds[i]) ? 1 : 0;
  }
  // Another back end may turn a few near ties.
  if (misfits <= 1 + (errors / 100) && clusters->rbegin()->first < split.size()) return "";
  return fmt::format(
      "study.clusters: the file for {} does not list the inputs that it mispredicts in the seeds' "
      "split; they differ in {}. Check the model, its preprocessing and the labels",
      model.name, misfits);
}

std::vector<Faults> FaultDefinitions::of(const InputPool& pool, const Dataset& split,
                                         const Model& model, std::span<const int> answers) const {
  // One more, for the answer -1 of an input that gives NaN.
  const auto answers_possible = static_cast<std::int64_t>(classes_in(model)) + 1;
  std::vector<Faults> all;
  const auto add = [&](const std::string& labelling, const auto& right_for) {
    Faults errors{kErrors, labelling, std::vector<std::int64_t>(answers.size(), -1)};
    Faults pairs{kClassPairs, labelling, errors.of_input};
    for (std::size_t i = 0; i < answers.size(); ++i) {
      const std::vector<int> right = right_for(pool.seeds[i]);
      if (right.empty() || contains(right, answers[i])) continue;
      errors.of_input[i] = pool.seeds[i];
      pairs.of_input[i] = (right.front() * answers_possible) + answers[i] + 1;
    }
    all.insert(all.end(), {errors, pairs});
  };
  add("", [&](std::uint32_t seed) { return std::vector{split.label(seed)}; });
  for (const auto& other : labellings_)
    add(other.first,
        [&](std::uint32_t seed) { return *classes_listed(other.second, split, seed); });
  if (const auto* clusters = clusters_of(model)) {
    auto& own =
        all.emplace_back(Faults{kFaultClusters, "", std::vector<std::int64_t>(answers.size(), -1)});
    for (std::size_t i = 0; i < pool.originals; ++i) {
      if (const auto found = clusters->find(pool.seeds[i]); found != clusters->end())
        own.of_input[i] = found->second;
    }
  }
  return all;
}

}  // namespace dxrun
