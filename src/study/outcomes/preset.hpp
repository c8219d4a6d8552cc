#pragma once

#include "study/arms/requirements.hpp"
#include "study/outcomes/outcomes.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {

// What a preset may have beyond its TOML file.
struct PresetCode {
  std::vector<Quantity> quantities;  // that only this study has
  std::function<void(Experiment&, Options&)> prepare;
  // Tests further claims, or adds notes to the study's first table.
  void (*conclude)(const Outcomes&, Claims&, Table&) = nullptr;
};

// The study `outcomes`, with the tables and defaults of configs/studies/NAME.toml, where NAME is
// the name that `options` chose it by.
std::unique_ptr<Study> make_preset(Options& options, PresetCode code);

}  // namespace dxrun
