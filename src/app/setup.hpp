#pragma once

#include "app/commands.hpp"
#include "study/experiment.hpp"

namespace dxrun {

// An experiment that all ranks have loaded and found sound.
struct Setup {
  Experiment experiment;
  Backend backend = Backend::kLanes;
  std::string identity;
  fs::path output;
};

// Collective. Throws a Refusal with everything that is wrong, and otherwise prints the notes.
Setup set_up(const World& world, const Arguments& arguments);

// Collective. Loads a domain with its held-out split, or throws a Refusal.
std::unique_ptr<Domain> set_up_domain(const World& world, const Arguments& arguments,
                                      bool for_training);

// The split to report accuracy on.
std::string held_out_split(const Domain& domain);

}  // namespace dxrun
