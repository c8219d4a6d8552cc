#include "study/papers/ssim.hpp"

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include "support.hpp"

namespace dxrun {
namespace {

double plain_ssim(std::span<const float> a, std::span<const float> b, Shape shape) {
  double total = 0;
  int windows = 0;
  for (int y = 0; y + 7 <= shape.height; ++y) {
    for (int at = 0; at < (shape.width - 6) * shape.channels; ++at, ++windows) {
      const auto sum = [&](auto term) {
        double result = 0;
        for (int k = 0; k < 49; ++k) {
          const int i = ((((y + (k / 7)) * shape.width) + (k % 7)) * shape.channels) + at;
          result += term(a[i], b[i]);
        }
        return result;
      };
      const double ma = sum([](double p, double) { return p; }) / 49;
      const double mb = sum([](double, double q) { return q; }) / 49;
      const double spread =
          sum([&](double p, double q) { return ((p - ma) * (p - ma)) + ((q - mb) * (q - mb)); }) /
          48;
      const double together = sum([&](double p, double q) { return (p - ma) * (q - mb); }) / 48;
      total += ((2 * ma * mb) + 6.5025) / ((ma * ma) + (mb * mb) + 6.5025) *
               ((2 * together) + 58.5225) / (spread + 58.5225);
    }
  }
  return total / windows;
}

}  // namespace

TEST_CASE("SSIM is that of a plain loop, and 1 for equal images") {
  const Shape shape{3, 9, 12};
  Rng rng;
  const auto a = test::random_input(shape, rng);
  auto b = a;
  for (auto& value : b) value += rng.uniform(-90, 40);
  InputSpace{}.make_valid(b, b);
  const SsimImage image{InputSpace{}.encode(a), shape};
  CHECK(image.similarity({InputSpace{}.encode(b), shape}) ==
        Catch::Approx(plain_ssim(a, b, shape)).epsilon(1e-9));
  CHECK(image.similarity(image) == Catch::Approx(1));
}

}  // namespace dxrun
