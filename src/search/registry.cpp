#include "search/constraint.hpp"
#include "search/generator.hpp"
#include "search/oracle.hpp"

namespace dxrun {

using MakeGenerator = std::unique_ptr<Generator>(Options&, const GeneratorContext&);
MakeGenerator make_deepxplore, make_dlfuzz, make_fgsm, make_pgd, make_random_moves, make_seeds_only;

const Registry<Generator, GeneratorContext>& generators() {
  static const Registry<Generator, GeneratorContext> kGenerators{
      "generator",
      {
          {"deepxplore", make_deepxplore, "gradient ascent until the models disagree"},
          {"dlfuzz", make_dlfuzz, "gradient ascent on one model until its class changes"},
          {"pgd", make_pgd, "steps along the sign of the loss's gradient, within a box"},
          {"fgsm", make_fgsm, "one step along the sign of the loss's gradient"},
          {"random", make_random_moves, "random moves under the constraint"},
          {"none", make_seeds_only, "only measures the seeds"},
      }};
  return kGenerators;
}

using MakeConstraint = std::unique_ptr<Constraint>(Options&, const ConstraintContext&);
MakeConstraint make_light, make_occl, make_blackout, make_unconstrained;

const Registry<Constraint, ConstraintContext>& constraints() {
  static const Registry<Constraint, ConstraintContext> kConstraints{
      "constraint",
      {
          {"light", make_light, "shifts every pixel by the same amount"},
          {"occl", make_occl, "changes one rectangle"},
          {"blackout", make_blackout, "darkens a small rectangle at a new place in each step"},
          {"none", make_unconstrained, "allows any change"},
      }};
  return kConstraints;
}

using MakeOracle = std::unique_ptr<Oracle>(Options&);
MakeOracle make_disagree, make_changed;

const Registry<Oracle>& oracles() {
  static const Registry<Oracle> kOracles{
      "oracle",
      {
          {"disagree", make_disagree, "the models' classes are not all equal"},
          {"changed", make_changed, "a model's class is not the one that it gave the seed"},
      }};
  return kOracles;
}

}  // namespace dxrun
