#include "experiment/domain/splits.hpp"

#include <algorithm>
#include <cmath>

#include "base/activity.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "data/catalogue/catalogue.hpp"
#include "store/result_reader.hpp"

namespace dxrun {
namespace {

// A result's columns may be held otherwise than the domain's, as its protected ones are. A row can
// be taken over if its floats in these columns stand for the same cells in both.
void require_same_cells(std::span<const float> row, std::span<const std::size_t> columns,
                        const InputSpace& space, const InputSpace& stored) {
  for (const auto i : columns) {
    const auto& ours = (*space.features)[i];
    const auto& theirs = (*stored.features)[i];
    const bool is_allowed = !ours.is_category() || ours.nearest_level(row[i]) == row[i];
    if (theirs.is_gap(row[i]) ? ours.has_gaps
                              : is_allowed && ours.value_of(row[i]) == theirs.value_of(row[i]))
      continue;
    throw InputError{
        "has other values in the column {:?} than the domain's tables; export it, and name "
        "findings.csv as the table",
        ours.name};
  }
}

// An earlier result's confirmed findings, without labels.
Dataset findings_in(const fs::path& path, const std::optional<std::string>& arm,
                    const InputSpace& space) {
  require_not_output(path);
  const ResultReader result{path};
  result.require_inputs();
  if (result.space().axes().extents != space.axes().extents || result.space().kind != space.kind)
    throw InputError{"its inputs have another shape than the domain's"};
  const auto arms = result.table("/trials").texts("arm");
  if (arm && !contains(arms, *arm)) {
    auto known = arms;
    known.erase(std::ranges::unique(known).begin(), known.end());
    throw InputError{"has no arm \"{}\"; {}", *arm, suggest(*arm, known)};
  }
  auto encoded = indices_below(space.features ? space.features->size() : 0);
  std::erase_if(encoded, [&](std::size_t i) {
    return (*space.features)[i].is_plain() && result.space().features->at(i).is_plain();
  });
  Dataset data{space};
  result.for_each_finding([&](std::size_t trial, const Finding& finding) {
    if (!finding.confirmed || finding.step == 0 || (arm && arms.at(trial) != *arm)) return;
    if (!encoded.empty())
      require_same_cells(result.space().decode(finding.input), encoded, space, result.space());
    data.add(finding.input, Dataset::kUnlabelled);
  });
  if (data.size() == 0) throw InputError{"has no confirmed findings to take"};
  return data;
}

}  // namespace

Splits::Splits(Options& domain, std::string domain_name, const InputSpace& space,
               const Catalogue& catalogue)
    : domain_name_{std::move(domain_name)}, shape_{space.shape} {
  auto& splits = domain.table("splits");
  for (const auto& name : splits.keys()) {
    auto& split = splits.table(name);
    if (!split.has("result")) {
      const Source source{split, space, catalogue};
      sources_[name] = {source.found(), source.prefix(), [=] { return source.read(); }};
      continue;
    }
    const DataFile file{split, "result", "a result file", catalogue};
    std::optional<std::string> arm;
    if (split.given("arm")) arm = split.text("arm", {}, "the one arm whose findings to take");
    const auto read = [=] {
      Dataset data{space};
      Problems problems;
      file.attempt(problems, [&](const fs::path& path) { data = findings_in(path, arm, space); });
      problems.throw_if_any();
      return data;
    };
    sources_[name] = {file.found(), file.prefix(), read};
  }
  if (sources_.empty()) domain.reject("splits", "is required, as in [splits.test]");
}

Dataset Splits::read(const std::string& name) const {
  if (!contains(name)) throw InputError{"domain \"{}\" has no split named {}", domain_name_, name};
  if (stand_ins_.data_file) {
    return read_packaged_split(*stand_ins_.data_file, shape_, stand_ins_.train_per_class,
                               name == "train");
  }
  const Activity activity{"loading the " + name + " split"};
  auto data = sources_.at(name).read();
  for (std::size_t row = 0; row < data.size() && classes_ > 1; ++row) {
    const double label = data.value(row);
    if (label >= classes_ || label < 0 || label > std::floor(label)) {
      throw InputError(
          "{}row {} has label {}, but the models know classes 0 to {}{}", sources_.at(name).prefix,
          row, label, classes_ - 1,
          data.space().classes ? "" : "; in [input], list classes, or set regression = true");
    }
  }
  return data;
}

std::shared_ptr<const Dataset> Splits::load(const std::string& name, Problems& problems) {
  if (!loaded_.contains(name)) {
    auto& data = loaded_[name];
    problems.attempt([&] { data = std::make_shared<const Dataset>(read(name)); });
    if (data) data->share();
  }
  return loaded_.at(name);
}

std::string Splits::hash() const {
  Sha256 hash;
  for (const auto& [name, data] : loaded_) hash.add(name).add(data ? data->content_hash() : "");
  return hash.hex();
}

Table Splits::table() const {
  Table table;
  for (const auto& [name, data] : loaded_)
    table.add({{"split", name}, {"rows", data->size()}, {"sha256", data->content_hash()}});
  return table;
}

}  // namespace dxrun
