#pragma once

#include "app/commands.hpp"
#include "experiment/experiment.hpp"
#include "store/result_reader.hpp"

namespace dxrun {

// An experiment that all ranks have loaded and found sound.
struct Setup {
  Experiment experiment;
  const Backend* backend = nullptr;
  Identity identity;
  fs::path output;
};

// Collective. Throws a Refusal with everything that is wrong, and otherwise prints the notes.
Setup set_up(const Communicator& world, const Arguments& arguments);

// The same for an experiment that is loaded already, with `problems`. The identity also covers
// `source`, the digest of a result that is measured anew.
Setup set_up(const Communicator& world, const Arguments& arguments, Experiment loaded,
             const std::string& source, Problems& problems);

// Collective. Runs the experiment, or takes its searches from `source`, and writes the result.
int carry_out(const Communicator& world, const Arguments& arguments, const Setup& setup,
              const ResultReader* source);

// On rank 0, once the models have their weights. If `quiet`, it prints only the warnings.
Table print_preflight(const Communicator& world, const Experiment& experiment,
                      BatcherCache& batchers, bool quiet);

// Collective. Loads a domain with its held-out split, or throws a Refusal.
std::unique_ptr<Domain> set_up_domain(const Communicator& world, const Arguments& arguments,
                                      bool for_training);

// Obeys --device, and returns the back end to ask for. Throws an InputError.
std::string use_device(const Arguments& arguments, int local_rank);

}  // namespace dxrun
