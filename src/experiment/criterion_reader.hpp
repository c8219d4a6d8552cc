#pragma once

#include <map>

#include "engine/trial.hpp"
#include "experiment/domain/domain.hpp"

namespace dxrun {

// Equal criteria are one object, so that all arms share their calibration. By resolved options.
using CriterionPool = std::map<std::string, std::shared_ptr<const Criterion>>;

// An arm's note, which is only worth showing if all arms have it.
inline constexpr const char* kIdleProfile = "[profile] has no effect where no criterion needs one.";

// Reads an arm's [neurons], [profile], [guide] and [[measure]].
class CriterionReader {
 public:
  CriterionReader(Options& root, Domain& domain, Models models, const Generator* generator,
                  CriterionPool& pool, std::vector<std::string>& notes);

  const CriterionSetup& guide() const { return guide_; }
  // Resolved; empty where there is no guide or its options are wrong.
  const Value& guide_options() const { return guide_options_; }
  std::vector<Measure> read_measures();

 private:
  struct ProfileChoice {
    Options* options = nullptr;
    std::string split;
    std::optional<std::int64_t> count;
  };

  // Null where there is none.
  const Model* opaque_model() const;
  ProfileChoice read_profile(Options& options) const;
  ProfileSet load(const ProfileChoice& choice);
  CriterionSetup read(Options& options, const std::string& fallback, const NeuronChoice& neurons,
                      const ProfileChoice& profile);

  Options& root_;
  Domain& domain_;
  Models models_;
  CriterionPool& pool_;
  std::vector<std::string>& notes_;
  NeuronChoice neurons_;
  ProfileChoice profile_;
  CriterionSetup guide_;
  Value guide_options_;
};

}  // namespace dxrun
