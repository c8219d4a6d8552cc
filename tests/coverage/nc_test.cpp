#include <algorithm>
#include <set>

#include <catch2/catch_test_macros.hpp>

#include "support.hpp"

namespace dxrun {
namespace {

// Layers of 3 and 2 neurons.
std::set<std::size_t> covered(const std::string& options,
                              const std::vector<std::vector<float>>& inputs) {
  const NeuronLayout layout{{{0, 3}, {3, 2}}};
  const auto nc = test::make(criteria(), "name = 'nc', " + options);
  std::vector<std::size_t> hit;
  for (const auto& values : inputs) {
    Activations activations{values};
    for (const auto& layer : layout.layers) {
      const auto [low, high] =
          std::ranges::minmax(std::span{values}.subspan(layer.first, layer.size));
      activations.extents.push_back({low, high});
    }
    nc->observe(layout, activations, hit);
  }
  return {hit.begin(), hit.end()};
}

using Items = std::set<std::size_t>;

}  // namespace

TEST_CASE("a value equal to the threshold is not covered") {
  const std::vector<std::vector<float>> inputs{
      {2, 0, 1, 1, 0.5}, {0, 0, 1, 0, 0.5}, {4, 5, 1, 3, 5.5}, {1, 0, 3, 0, 2.5}};
  CHECK(covered("scaled = false, threshold = 0", inputs).size() == 5);
  CHECK(covered("scaled = false, threshold = 3", inputs) == Items{0, 1, 4});
  CHECK(covered("threshold = 0.5", {inputs[0]}) == Items{0, 3});
  CHECK(covered("threshold = 0.5", {inputs[0], inputs[1]}) == Items{0, 2, 3, 4});
  CHECK(covered("threshold = 0.5", inputs).size() == 5);
}

TEST_CASE("under scaling a constant layer covers nothing, and a negative value may be covered") {
  CHECK(covered("threshold = 0", {{7, 7, 7, -2, -1}}) == Items{4});
}

TEST_CASE("picking reaches every uncovered item and no other, or all once none is left") {
  Bitmap bitmap{130};
  Rng rng;
  const auto picks = [&] {
    Items items;
    for (int i = 0; i < 3000; ++i) items.insert(pick_item(bitmap, rng));
    return items;
  };
  const Items left{0, 63, 64, 129};
  for (std::size_t item = 0; item < 130; ++item) {
    if (!left.contains(item)) bitmap.set(item);
  }
  CHECK(picks() == left);
  for (const auto item : left) bitmap.set(item);
  CHECK(picks().size() == 130);
}

}  // namespace dxrun
