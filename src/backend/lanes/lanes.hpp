#pragma once

#include <string>

#include "backend/evaluator.hpp"
#include "backend/lanes/plan.hpp"
#include "backend/training.hpp"

// The SIMD back end: one search in each lane of a vector. Lanes never mix, and every sum runs in
// one order with fused multiply-adds, so a search's bits depend neither on its neighbours nor on
// the instruction set.
namespace dxrun::lanes {

// The instruction sets that this build has kernels for and this CPU runs, best first.
std::vector<std::string> targets();
// $DXRUN_SIMD, or else the best. Throws an InputError where that names none of targets().
std::string chosen_target();

std::string library_version();

std::unique_ptr<Evaluator> make_evaluator(const Models& models,
                                          const std::string& target = chosen_target());

// For a small chain. Sums over a batch do mix lanes, so trained weights depend on the instruction
// set.
std::unique_ptr<Learner> make_learner(const Graph& graph, double learning_rate,
                                      const std::string& target = chosen_target());

}  // namespace dxrun::lanes
