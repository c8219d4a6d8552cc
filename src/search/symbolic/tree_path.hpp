#pragma once

#include <span>
#include <vector>

namespace dxrun {

struct Labelled {
  std::vector<float> input;
  float answer = 0;
};

// A test on the way through a decision tree.
struct Decision {
  std::size_t feature = 0;
  float beyond = 0;  // the nearest sample's value on the side that was not taken
};

// The path of `input` through a tree that is fitted to the samples by Gini impurity. Only the nodes
// on that path are ever grown.
std::vector<Decision> tree_path(std::span<const Labelled> samples, std::span<const float> input,
                                std::size_t depth);

}  // namespace dxrun
