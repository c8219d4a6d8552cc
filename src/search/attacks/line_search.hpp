#pragma once

#include "search/search.hpp"

namespace dxrun {

// A walk from the seed that sizes its own steps, by trying them against the gradient. That needs
// no pass, and no knowledge of the constraint or of the data's scale.
class LineSearch {
 public:
  LineSearch(const Search& search, std::size_t attempt);

  // Takes the shortest step that would raise the objective by `wanted`, were it linear; or else one
  // that gains a good part of what any could. Returns false where none gains anything.
  bool advance(std::span<const float> gradient, double wanted, std::span<float> valid);
  int steps() const { return steps_; }

 private:
  double gain_of(std::span<const float> gradient, float stride);

  const Search& search_;
  Walk walk_;
  std::vector<float> x_;
  std::vector<float> valid_;
  std::vector<float> momentum_;
  std::vector<float> direction_;
  std::vector<float> trial_;
  int steps_ = 0;
};

}  // namespace dxrun
