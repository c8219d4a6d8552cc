#include "experiment/domain/splits.hpp"

#include <algorithm>
#include <cmath>

#include "base/activity.hpp"
#include "base/sha256.hpp"
#include "data/catalogue/packaged.hpp"

namespace dxrun {

Splits::Splits(Options& domain, std::string domain_name, const InputSpace& space,
               const Catalogue& catalogue)
    : domain_name_{std::move(domain_name)}, shape_{space.shape} {
  auto& splits = domain.table("splits");
  for (const auto& name : splits.keys()) {
    if (auto& split = splits.table(name); split.has("result")) {
      sources_.emplace(name, ResultSplit{split, space, catalogue});
    } else {
      sources_.emplace(name, Source{split, space, catalogue});
    }
  }
  if (sources_.empty()) domain.reject("splits", "is required, as in [splits.test]");
}

bool Splits::any_found() const {
  return std::ranges::any_of(sources_, [](const auto& split) {
    return std::visit([](const auto& files) { return files.found(); }, split.second);
  });
}

std::vector<std::string> Splits::names() const {
  std::vector<std::string> names;
  names.reserve(sources_.size());
  for (const auto& [name, files] : sources_) names.push_back(name);
  return names;
}

Dataset Splits::read(const std::string& name) const {
  if (!sources_.contains(name)) {
    throw InputError{"domain \"{}\" has no split named {}", domain_name_, name};
  }
  if (stand_ins_.data_file) {
    return read_packaged_split(*stand_ins_.data_file, shape_, stand_ins_.train_per_class,
                               name == "train");
  }
  const Activity activity{"loading the " + name + " split"};
  const auto& source = sources_.at(name);
  const auto prefix = std::visit([](const auto& files) { return files.prefix(); }, source);
  Problems problems;
  auto data = std::visit([](const auto& files) { return files.read(); }, source);
  for (std::size_t row = 0; row < data.size() && problems.empty() && classes_ > 1; ++row) {
    const double label = data.value(row);
    if (std::isnan(label) || (label == std::floor(label) && label >= 0 && label < classes_))
      continue;
    problems.add(
        "{}row {} has label {}, but the models know classes 0 to {}{}", prefix, row, label,
        classes_ - 1,
        data.space().classes ? "" : "; in [input], list classes, or set regression = true");
  }
  problems.throw_if_any();
  return data;
}

std::shared_ptr<const Dataset> Splits::load(const std::string& name, Problems& problems) {
  if (!loaded_.contains(name)) {
    auto& data = loaded_[name];
    problems.attempt([&] { data = std::make_shared<const Dataset>(read(name)); });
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
