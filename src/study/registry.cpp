#include "study/registry.hpp"

namespace dxrun {

using MakeStudy = std::unique_ptr<Study>(Options&);
MakeStudy make_differences, make_diversity, make_sweep, make_seed_coverage, make_overlap,
    make_full_coverage, make_thresholds, make_retrain, make_similarity, make_pollution,
    make_comparison, make_coverage, make_versus, make_detection, make_exceedance, make_validity,
    make_breaking, make_fuzzing, make_guidance, make_adequacy, make_prioritisation, make_gate,
    make_envelope;

const Studies& studies() {
  static const Studies kStudies{
      "study",
      {
          {"differences", make_differences, "differences found and coverage reached, by arm"},
          {"gate", make_gate,
           "whether the other models behave like the first; exits with 3 if not"},
          {"envelope", make_envelope, "a published table against every reading of its description"},
          {"diversity", make_diversity, "how varied the findings are, with and without guidance"},
          {"sweep", make_sweep, "yield and effort against one varied key"},
          {"seed_coverage", make_seed_coverage, "each model's coverage by the seeds alone"},
          {"overlap", make_overlap, "items shared by inputs of the same and of different classes"},
          {"full_coverage", make_full_coverage,
           "effort until the guide reaches its coverage budget"},
          {"thresholds", make_thresholds, "coverage by equally many inputs of each generator"},
          {"retrain", make_retrain, "accuracy after training on with each generator's inputs"},
          {"similarity", make_similarity, "steps to a difference between a model and its variants"},
          {"pollution", make_pollution, "finding mislabelled training images"},
          {"comparison", make_comparison,
           "faults and coverage of each arm at equal cost, for dxreport's tests"},
          {"guidance", make_guidance,
           "whether each criterion guides a search better than a placebo"},
          {"adequacy", make_adequacy, "whether each criterion tells a better suite from a worse"},
          {"prioritisation", make_prioritisation,
           "how early each order puts the mispredicted seeds"},
          {"coverage", make_coverage, "each measure of each model, by the seeds and findings"},
          {"versus", make_versus, "each arm against a baseline, on its own terms"},
          {"exceedance", make_exceedance, "how much of each layer the inputs take past its bounds"},
          {"validity", make_validity,
           "how well a validity score tells real images from made-up ones"},
          {"breaking", make_breaking, "the share of seeds that each arm breaks, and its cost"},
          {"fuzzing", make_fuzzing, "a fuzzer's coverage, distinct errors and seeds with an error"},
          {"detection", make_detection, "how well surprise tells findings from seeds"},
      }};
  return kStudies;
}

}  // namespace dxrun
