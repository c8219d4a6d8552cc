#pragma once

#include "config/python_object.hpp"
#include "study/analysis/suites.hpp"

namespace dxrun {

// Trains the model's architecture on the training split, from the repetition's random numbers.
TrainingJob job_from_scratch(const Experiment& experiment, const Model& model, const Recipe& recipe,
                             int repetition, const Backend& backend);

struct RetrainSettings {
  Recipe recipe;
  std::vector<std::string> starts;
  std::size_t fresh_seeds = 0;
  std::string fresh_arm;
  bool transfer = false;
  fs::path keep;
  std::shared_ptr<const PythonObject> trainer;  // null where dxrun itself trains
};

// One set of starting models in one repetition, and what comes of it.
struct RetrainStart {
  std::string name;
  int repetition = 0;
  Models models;
  std::vector<std::shared_ptr<const Dataset>> added;  // by arm
  std::vector<double> votes_wrong;                    // by arm, in percent
  std::shared_ptr<const Dataset> unseen;  // the images of the seeds' split that were never seeds
  std::shared_ptr<const std::vector<std::uint32_t>> fresh_seeds;
  std::shared_ptr<const Dataset> fresh;      // findings from other seeds, with their seeds' labels
  std::vector<std::vector<Models>> epochs;   // [source][model][epoch]; the control comes last
  std::vector<std::vector<Numbers>> scores;  // [source][model]: for each epoch, unseen and fresh
  bool fell_short = false;                   // a reduced model did not reach its published accuracy
};

inline bool is_deepxplore(const Arm& arm) { return arm.setting("generator.name") == "deepxplore"; }

// A source of added inputs is an arm or, after the last, the control.
inline std::string source_name(std::span<const Arm> arms, std::size_t source) {
  return source < arms.size() ? arms[source].name : "nothing";
}

// The stages of the retrain study: make starting models, generate inputs, train on, and score.
std::vector<RetrainStart> retrain(const RetrainSettings& settings, StudyContext& context);

}  // namespace dxrun
