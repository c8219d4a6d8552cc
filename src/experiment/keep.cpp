#include "experiment/keep.hpp"

#include <algorithm>
#include <cctype>

#include "base/sha256.hpp"
#include "config/toml.hpp"
#include "model/entry.hpp"
#include "model/keras.hpp"

namespace dxrun {

fs::path keep_models(const Experiment& experiment, const Models& models, const fs::path& parent,
                     std::string name) {
  Sha256 hash;
  for (const auto& model : models) hash.add(model->sha256);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  const auto folder = parent / (name + "-" + hash.hex().substr(0, 8));

  auto domain = *parse_toml(experiment.resolved, "").find("domain");
  Value::Array entries;
  for (const auto& model : models) {
    write_keras_weights(folder / (model->name + ".h5"), model->graph);
    auto& entry = entries.emplace_back(table_of(*model));
    entry.put("name", Value{model->name});
    entry.put("weights", Value{model->name + ".h5"});
  }
  domain.put("models", Value{entries});
  // They stay with the data that they were trained on.
  if (experiment.domain->stand_ins.data_file) {
    domain.put_path("stand_in.keep_weights", Value{true});
  } else {
    domain.erase("stand_in");
  }
  PendingFile file{folder / "domain.toml"};
  write_file(file.temporary(), to_toml(domain));
  file.commit();
  return folder / "domain.toml";
}

}  // namespace dxrun
