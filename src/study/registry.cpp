#include "study/registry.hpp"

namespace dxrun {

using MakeStudy = std::unique_ptr<Study>(Options&);
MakeStudy make_preset, make_sweep, make_seed_coverage, make_full_coverage, make_gate, make_guidance,
    make_adequacy, make_prioritisation, make_selection, make_validity, make_retrain, make_envelope,
    make_diversity, make_overlap, make_thresholds, make_similarity, make_pollution, make_detection,
    make_exceedance, make_checklist;

const Studies& studies() {
  static const Studies kStudies{
      "study",
      {
          {"outcomes", make_preset, "the quantities and claims that you name, by arm"},
          {"differences", make_preset, "differences found and coverage reached, by arm"},
          {"breaking", make_preset, "the share of seeds that each arm breaks, and its cost"},
          {"versus", make_preset, "each arm against a baseline, on its own terms"},
          {"comparison", make_preset,
           "faults and coverage of each arm at equal cost, for dxreport's tests"},
          {"coverage", make_preset, "each measure of each model, by the seeds and findings"},
          {"fuzzing", make_preset, "a fuzzer's coverage, distinct errors and seeds with an error"},
          {"sweep", make_sweep, "yield and effort against one varied key"},
          {"seed_coverage", make_seed_coverage, "each model's coverage by the seeds alone"},
          {"full_coverage", make_full_coverage,
           "effort until the guide reaches its coverage budget"},
          {"gate", make_gate,
           "whether the other models behave like the first; exits with 3 if not"},
          {"guidance", make_guidance,
           "whether each criterion guides a search better than a placebo"},
          {"adequacy", make_adequacy, "whether each criterion tells a better suite from a worse"},
          {"prioritisation", make_prioritisation,
           "how early each order puts the mispredicted seeds"},
          {"selection", make_selection,
           "accuracy after training anew with the first inputs of each order"},
          {"validity", make_validity,
           "how well a validity score tells real images from made-up ones"},
          {"retrain", make_retrain, "accuracy after training on with each generator's inputs"},
          {"envelope", make_envelope, "a published table against every reading of its description"},
          {"diversity", make_diversity, "how varied the findings are, with and without guidance"},
          {"overlap", make_overlap, "items shared by inputs of the same and of different classes"},
          {"thresholds", make_thresholds, "coverage by equally many inputs of each generator"},
          {"similarity", make_similarity, "steps to a difference between a model and its variants"},
          {"pollution", make_pollution, "finding mislabelled training images"},
          {"detection", make_detection, "how well surprise tells findings from seeds"},
          {"exceedance", make_exceedance, "how much of each layer the inputs take past its bounds"},
          {"checklist", make_checklist,
           "the failures on CheckList's behavioural tests of sentiment"},
      }};
  return kStudies;
}

}  // namespace dxrun
