#pragma once

#include "experiment/arm.hpp"
#include "experiment/plug_ins.hpp"
#include "experiment/published.hpp"
#include "experiment/validity.hpp"
#include "store/identity.hpp"

namespace dxrun {

// An experiment file, checked and loaded.
struct Experiment {
  std::string name;
  std::string resolved;  // TOML with every default written out
  std::string portable;  // the same, but for where the project lies
  std::vector<std::string> notes;
  std::unique_ptr<Domain> domain;
  int repetitions = 1;
  bool keep_inputs = true;
  std::optional<std::size_t> batch_size;
  std::shared_ptr<const Study> study;
  Published published;
  std::vector<Arm> arms;
  ValidityPool validities;

  // Every arm in every repetition, arm by arm. All arms of a repetition get the same seeds.
  std::vector<Trial> trials() const;
  Trial trial(const Arm& arm, int repetition) const;
  // The same, on models that a study has made.
  Trial trial(const Arm& arm, int repetition, const Models& models) const;
  Models models_of(const Arm& arm) const;
  // Covers everything that a result depends on.
  Identity identity(const Backend& backend) const;
};

// Records all that is wrong in `problems`; the experiment is usable only if there is nothing.
Experiment load_experiment(const fs::path& file, const std::vector<std::string>& settings,
                           const Studies& studies, Problems& problems);

Experiment load_experiment(const std::string& name, Value document,
                           const std::vector<std::string>& settings, const Studies& studies,
                           Problems& problems);

// A domain on its own, by name or path. Settings are keys of the domain.
std::unique_ptr<Domain> load_domain(const std::string& name,
                                    const std::vector<std::string>& settings,
                                    const Studies& studies, Problems& problems);

}  // namespace dxrun
