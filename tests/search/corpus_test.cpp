#include "search/fuzzing/corpus.hpp"

#include <algorithm>
#include <numeric>

#include <catch2/catch_test_macros.hpp>

#include "base/sha256.hpp"
#include "search/fuzzing/mutator.hpp"
#include "search/strategies/adapt_strategies.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

using Change = CorpusChange::Kind;
using Entries = std::vector<std::uint32_t>;

Corpus with_seeds(CorpusRules rules, std::uint32_t count) {
  Corpus corpus{rules};
  for (std::uint32_t seed = 0; seed < count; ++seed)
    corpus.apply({Change::kSeed, 100 + seed}, false);
  return corpus;
}

}  // namespace

TEST_CASE("a corpus keeps a mutant's steps, and is bounded in entries and in depth") {
  auto corpus = with_seeds({.most_mutants = 2000}, 2);
  corpus.apply({Change::kMutantIfNew, 1, {7}}, false);
  CHECK(corpus.mutants() == 0);
  corpus.apply({Change::kMutantIfNew, 1, {7}}, true);
  corpus.apply({Change::kMutant, 2, {8}}, false);
  REQUIRE(corpus.steps_to(3).size() == 2);
  CHECK(corpus.steps_to(3).front().mutator == 7);
  CHECK(corpus.seed_of(3) == 101);
  for (int i = 0; i < 1100; ++i)
    corpus.apply({Change::kMutant, static_cast<std::uint32_t>(corpus.mutants() + 1)}, false);
  CHECK(corpus.mutants() == Corpus::kMostSteps - 1);
  for (int i = 0; i < 1000; ++i) corpus.apply({Change::kMutant, 0}, false);
  CHECK(corpus.mutants() == 2000);
}

TEST_CASE("the newest entry is picked, and leaves when none of its mutants joins") {
  auto corpus = with_seeds({.pick = CorpusRules::Pick::kNewest, .most_mutants = 9}, 2);
  corpus.apply({Change::kPick, 1}, false);
  corpus.apply({Change::kMutant, 1}, false);
  for (const auto entry : Entries{2, 1, 0}) {
    REQUIRE(corpus.pick(1, Rng{}) == Entries{entry});
    corpus.apply({Change::kPick, entry}, false);
  }
  CHECK(corpus.is_exhausted());
}

TEST_CASE("picks by probability go on in a circle, and shun entries that were picked often") {
  auto corpus = with_seeds({CorpusRules::Pick::kProbability, 1, 0.05F, 0.5F}, 4);
  CHECK(corpus.pick(6, Rng{}) == Entries{0, 1, 2, 3, 0, 1});
  for (int i = 0; i < 30; ++i) corpus.apply({Change::kPick, 1}, false);
  const auto picked = corpus.pick(7000, Rng{});
  CHECK(picked.front() == 2);
  CHECK(std::abs(std::ranges::count(picked, 1) - 1000) < 70);
}

TEST_CASE("ADAPT's population learns what covers") {
  adapt::Population population{Rng{1}, /*learns=*/true};
  // A strategy covers the more, the larger its first weight.
  const auto mean_of_generation = [&] {
    double sum = 0;
    for (int i = 0; i < 100; ++i) {
      const float weight = population.current().front();
      Bitmap covered{128};
      for (int item = 0; item < std::lround(10 * (weight + 5)); ++item) covered.set(item);
      population.record(covered);
      sum += weight;
    }
    return sum / 100;
  };
  CHECK(std::abs(mean_of_generation()) < 1);
  mean_of_generation();
  CHECK(mean_of_generation() > 3);
}

TEST_CASE("ADAPT chooses the neurons whose features weigh most") {
  const auto trial = test::small_trial("name = 'none'");
  const auto& graph = trial.models.front()->graph;
  adapt::NeuronFeatures features{graph, NeuronMap{graph}};
  const auto chosen_by = [&](std::size_t feature, std::size_t count) {
    adapt::Strategy strategy{};
    strategy[feature] = 1;
    return features.choose(strategy, count);
  };
  using Neurons = std::vector<std::size_t>;
  CHECK(chosen_by(11, 3) == Neurons{3, 4, 5});  // the pool's
  CHECK(chosen_by(3, 2) == Neurons{46, 47});    // the last quarter of the layers
  features.add(Neurons{0, 1, 9}, false);
  features.add(Neurons{9, 20}, true);
  CHECK(chosen_by(17, 2) == Neurons{9, 20});
  CHECK(chosen_by(18, 2) == Neurons{2, 3});
  CHECK(chosen_by(19, 1) == Neurons{9});
}

// Stored findings name their steps, so a mutator's pixels must stay, on any machine.
TEST_CASE("the mutators give the pixels that they always have") {
  Sha256 hash;
  for (const Shape shape : {Shape{1, 1, 1}, Shape{2, 2, 7}, Shape{1, 28, 28}, Shape{3, 19, 33}}) {
    Rng rng{1};
    const auto image = InputSpace{}.encode(test::random_input(shape, rng));
    for (const auto& plug_in : mutators().plug_ins) {
      if (plug_in.name == "python") continue;
      const auto mutator = test::make(mutators(), "name = '" + plug_in.name + "'", Mode::kSound);
      if (mutator->reword) continue;
      for (const double parameter : mutator->parameters) {
        const auto mutant = mutator->apply(image, shape, parameter, Rng{2});
        REQUIRE(mutant.size() == image.size());
        hash.add(mutant);
      }
    }
  }
  CHECK(hash.hex().substr(0, 16) == "9635bdd316416e4e");
}

}  // namespace dxrun
