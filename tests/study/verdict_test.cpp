#include <cmath>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include "experiment/published.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {

TEST_CASE("a number matches within a tenth of itself or within our range") {
  CHECK(matches(1000, {1100}, false));
  CHECK(!matches(1000, {1101}, false));
  CHECK(matches(1000, {1995, 990, 3000}, false));
  CHECK(!matches(1000, {kNoValue}, false));
}

TEST_CASE("a percentage near 100 is judged by what it lacks") {
  CHECK(!matches(99, {97}, true));
  CHECK(matches(99, {98.95}, true));
  CHECK(!matches(100, {99.9}, true));
  CHECK(matches(30, {32.9}, true));
}

TEST_CASE("a mean that rounds to the published digits matches") {
  CHECK(matches(0.3, {0.34}, true));
  CHECK(!matches(0.3, {0.36}, true));
  CHECK(matches(100, {99.996}, true));
}

TEST_CASE("repetitions that scatter too widely decide nothing") {
  CHECK(scatters_too_widely(95.6, {32.9, 0, 98.66}));
  CHECK(!scatters_too_widely(95.6, {93.9, 90, 98.66}));
  CHECK(!scatters_too_widely(1000, {300, 0, 600}));
}

TEST_CASE("equal values show an effect only where the sign test does") {
  for (std::size_t count = 2; count < 6; ++count)
    CHECK(std::isnan(confidence_interval(Sample(count, 1)).low));
  CHECK(confidence_interval(Sample(6, 1)).low == 1);
  CHECK(std::isnan(confidence_interval(Sample(6, 1), 2).low));
  CHECK(std::isnan(confidence_interval({0, 0}).high));
  CHECK(confidence_interval({0, 0, 0}).high == 0);
}

TEST_CASE("the interval is Student's") {
  const auto [low, high] = confidence_interval({1, 2, 3, kNoValue});  // t = 4.3027 at 2 degrees
  CHECK(low == Catch::Approx(-0.48414).margin(1e-5));
  CHECK(high == Catch::Approx(4.48414).margin(1e-5));
}

TEST_CASE("a share of repetitions gets Wilson's interval") {
  const auto [low, high] = wilson_interval(Sample(10, 100));
  CHECK(low == Catch::Approx(72.247).margin(1e-3));
  CHECK(high == 100);
}

TEST_CASE("a claim is decided only when the whole interval is on one side") {
  const auto judge_claim = [](const Sample& effects, double needs) {
    return Claim{.effects = effects, .needs = needs}.verdict();
  };
  CHECK(judge_claim({11, 12, 13}, 1) == "holds");
  CHECK(judge_claim({1, 2, 3}, 0) == "inconclusive");
  CHECK(judge_claim({0.1, 0.2, 0.3}, 1) == "does not hold");
  CHECK(judge_claim({0, 0, 0}, 0) == "does not hold");
  CHECK(judge_claim({50, 50}, 0) == "inconclusive");
}

}  // namespace dxrun
