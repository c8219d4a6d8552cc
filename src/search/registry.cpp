#include "search/constraint.hpp"
#include "search/fuzzing/mutator.hpp"
#include "search/generator.hpp"
#include "search/oracle.hpp"
#include "search/validity.hpp"

namespace dxrun {

using MakeGenerator = std::unique_ptr<Generator>(Options&, const GeneratorContext&);
MakeGenerator make_auto, make_maxplore, make_tensorfuzz, make_concolic, make_fairness,
    make_deepxplore, make_dlfuzz, make_fgsm, make_pgd, make_random_moves, make_seeds_only,
    make_smallest, make_deephunter, make_deeptest, make_adapt, make_apgd, make_square,
    make_imported, make_python_generator, make_deepwordbug, make_pwws, make_random_words;

const Registry<Generator, GeneratorContext>& generators() {
  static const Registry<Generator, GeneratorContext> kGenerators{
      "generator",
      {
          {"auto", make_auto, "our own search, with nothing to tune"},
          {"smallest", make_smallest, "the nearest input on which the oracle fires"},
          {"deepxplore", make_deepxplore, "gradient ascent until the models disagree"},
          {"dlfuzz", make_dlfuzz, "gradient ascent on one model until its class changes"},
          {"adapt", make_adapt, "gradient ascent on neurons that it learns to choose"},
          {"maxplore", make_maxplore,
           "gradient ascent on single elements, past their training maximum"},
          {"tensorfuzz", make_tensorfuzz, "random mutations, kept where they add coverage"},
          {"deephunter", make_deephunter, "image mutations, with one corpus for all seeds"},
          {"deeptest", make_deeptest,
           "pairs of image transformations, kept where they add coverage"},
          {"concolic", make_concolic, "the nearest input that covers an item, by a linear program"},
          {"fairness", make_fairness, "negated paths through local decision trees"},
          {"apgd", make_apgd, "projected gradient ascent that adapts its step"},
          {"square", make_square, "random squares within a box, kept where they lower the margin"},
          {"pgd", make_pgd, "steps along the sign of the loss's gradient, within a box"},
          {"fgsm", make_fgsm, "one step along the sign of the loss's gradient"},
          {"random", make_random_moves, "random moves under the constraint"},
          {"deepwordbug", make_deepwordbug, "edits a text's words in the order of their saliency"},
          {"pwws", make_pwws, "the same, by their saliency times that of their best edit"},
          {"random_words", make_random_words, "the same, in a random order"},
          {"imported", make_imported, "inputs that another tool has made"},
          {"python", make_python_generator, "your own, as a Python class"},
          {"none", make_seeds_only, "only measures the seeds"},
      }};
  return kGenerators;
}

using MakeConstraint = std::unique_ptr<Constraint>(Options&, const ConstraintContext&);
MakeConstraint make_light, make_occl, make_blackout, make_linf, make_l2, make_features, make_words;

const Registry<Constraint, ConstraintContext>& constraints() {
  static const Registry<Constraint, ConstraintContext> kConstraints{
      "constraint",
      {
          {"light", make_light, "shifts every pixel by the same amount"},
          {"occl", make_occl, "changes one rectangle"},
          {"blackout", make_blackout, "darkens a small rectangle at a new place in each step"},
          {"linf", make_linf, "changes no element by more than epsilon"},
          {"l2", make_l2, "stays within a Euclidean distance of the seed"},
          {"features", make_features, "changes features or channels as their rules allow"},
          {"words", make_words, "changes a share of a text's words, as its mutators allow"},
          {"none",
           [](Options&, const ConstraintContext&) -> std::unique_ptr<Constraint> {
             return std::make_unique<FreeWalk>();
           },
           "allows any change"},
      }};
  return kConstraints;
}

using MakeMutator = std::unique_ptr<Mutator>(Options&, const Mode&);
MakeMutator make_translate, make_scale, make_shear, make_rotate, make_contrast, make_brightness,
    make_box_blur, make_gaussian_blur, make_median_blur, make_bilateral_blur, make_noise,
    make_speckle, make_salt_and_pepper, make_pixels, make_jpeg, make_python_mutator, make_typo,
    make_case, make_punctuation, make_contraction, make_synonym;

const Registry<Mutator, Mode>& mutators() {
  static const Registry<Mutator, Mode> kMutators{
      "mutator",
      {
          {"translate", make_translate, "moves the image"},
          {"scale", make_scale, "enlarges or shrinks it about its centre"},
          {"shear", make_shear, "slants it"},
          {"rotate", make_rotate, "turns it about its centre"},
          {"contrast", make_contrast, "multiplies every value"},
          {"brightness", make_brightness, "adds to every value"},
          {"box_blur", make_box_blur, "the mean of a square"},
          {"gaussian_blur", make_gaussian_blur, "a weighted mean of a square"},
          {"median_blur", make_median_blur, "the median of a square"},
          {"bilateral_blur", make_bilateral_blur, "a mean of the similar pixels in a disc"},
          {"noise", make_noise, "adds normal noise"},
          {"speckle", make_speckle, "multiplies each value by 1 plus normal noise"},
          {"salt_and_pepper", make_salt_and_pepper,
           "sets some values to white, and as many to black"},
          {"pixels", make_pixels, "sets a few values at random"},
          {"jpeg", make_jpeg, "compresses and decompresses it"},
          {"typo", make_typo, "swaps, replaces, drops or adds one letter of a word"},
          {"case", make_case, "writes a word in small letters, in capitals, or capitalised"},
          {"punctuation", make_punctuation,
           "drops a comma, or changes a last full stop or an apostrophe"},
          {"contraction", make_contraction, R"(writes "do not" as "don't", or the reverse)"},
          {"synonym", make_synonym, "replaces a word by another of its synset in WordNet"},
          {"python", make_python_mutator, "your own, as a Python class"},
      }};
  return kMutators;
}

using MakeOracle = std::unique_ptr<Oracle>(Options&, const OracleContext&);
MakeOracle make_disagree, make_changed, make_wrong, make_gap, make_unfair, make_python_oracle;

const Registry<Oracle, OracleContext>& oracles() {
  static const Registry<Oracle, OracleContext> kOracles{
      "oracle",
      {
          {"disagree", make_disagree, "the models' answers are not all the same"},
          {"changed", make_changed, "a model's answer is not the one that it gave the seed"},
          {"wrong", make_wrong, "a model's class is not the seed's label"},
          {"fairness", make_unfair, "changing only protected features changes a model's answer"},
          {"gap", make_gap, "values or embeddings are too far apart"},
          {"python", make_python_oracle, "your own, as a Python class"},
      }};
  return kOracles;
}

using MakeValidity = std::unique_ptr<Validity>(Options&, const InputSpace&);
MakeValidity make_autoencoder, make_gan, make_python_validity;

const Registry<Validity, InputSpace>& validities() {
  static const Registry<Validity, InputSpace> kValidities{
      "validity score",
      {
          {"autoencoder", make_autoencoder, "how badly a small autoencoder draws the input again"},
          {"gan", make_gan, "how sure a small GAN's discriminator is that it is forged"},
          {"python", make_python_validity, "your own, as a Python class"},
          {"none", [](Options&, const InputSpace&) { return std::unique_ptr<Validity>{}; },
           "takes every input for valid"},
      }};
  return kValidities;
}

}  // namespace dxrun
