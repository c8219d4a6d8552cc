#include "study/criteria/random_suites.hpp"

#include <algorithm>
#include <cmath>

namespace dxrun {
namespace {

// Draws suites from some of a pool's originals.
class SuiteDrawer {
 public:
  SuiteDrawer(const InputPool& pool, PoolRows rows, std::span<const int> classes, Rng rng)
      : pool_{pool}, rows_{std::move(rows)}, classes_{classes}, rng_{rng} {}

  PoolRows next(SuiteDraw draw, std::size_t size) {
    if (draw == SuiteDraw::kSkewed) return skewed(size);
    for (std::size_t i = 0; i < size; ++i)
      std::swap(rows_[i], rows_[i + rng_.below(rows_.size() - i)]);
    auto suite = to_vector(std::span{rows_}.first(size));
    if (draw == SuiteDraw::kRedundant) repeat_some(suite);
    if (draw == SuiteDraw::kShifted) shift_some(suite);
    return suite;
  }

 private:
  // From a fifth of the suite to all of it stays, and the rest repeats that.
  void repeat_some(PoolRows& suite) {
    const auto least = std::max<std::size_t>(suite.size() / 5, 1);
    const auto kept = least + rng_.below(suite.size() - least + 1);
    const float near = rng_.uniform(0, 1);
    for (auto& row : std::span{suite}.subspan(kept))
      row = pool_.repeat(suite[rng_.below(kept)], near, rng_);
  }

  void shift_some(PoolRows& suite) {
    const float share = rng_.uniform(0, 1);
    for (auto& row : suite) row = rng_.uniform(0, 1) < share ? pool_.shifted(row) : row;
  }

  // The inputs stand in a circle, by class. From a random class on, their chances fall
  // exponentially, by up to e^10 in all.
  PoolRows skewed(std::size_t size) {
    const auto class_of = [&](std::uint32_t row) { return classes_[row]; };
    if (!std::exchange(is_sorted_, true)) {
      rows_ = to_vector(rng_.sample(rows_.size(), rows_.size()), [&](auto i) { return rows_[i]; });
      std::ranges::stable_sort(rows_, {}, class_of);
    }
    const int first_class = class_of(rows_[rng_.below(rows_.size())]);
    const std::size_t first =
        std::ranges::lower_bound(rows_, first_class, {}, class_of) - rows_.begin();
    const double rate = rng_.uniform(0.01F, 10);
    const double mass = std::expm1(-rate);
    std::vector<bool> is_taken(rows_.size());
    PoolRows suite;
    while (suite.size() < size) {
      const double along = -std::log1p(rng_.uniform(0, 1) * mass) / rate;
      const auto place =
          (first + static_cast<std::size_t>(along * static_cast<double>(rows_.size()))) %
          rows_.size();
      if (!is_taken[place]) suite.push_back(rows_[place]);
      is_taken[place] = true;
    }
    return suite;
  }

  const InputPool& pool_;
  PoolRows rows_;
  std::span<const int> classes_;
  Rng rng_;
  bool is_sorted_ = false;
};

}  // namespace

Sample RandomSuites::scores(const InputPool& pool, SuiteDraw draw, std::span<const int> classes,
                            Rng rng, const std::function<double(SuiteRows)>& of) const {
  Sample all;
  for (const std::size_t size : sizes) {
    for (std::size_t half = 0; half < halves; ++half) {
      // Findings of one seed resemble each other, so they stay together.
      PoolRows rows;
      for (std::uint32_t row = 0; row < pool.originals; ++row) {
        if (rng.stream(half).stream(pool.seeds[row]).below(2) == 0) rows.push_back(row);
      }
      if (pool.originals < least_pool(size) || rows.size() <= size) {
        all.insert(all.end(), count, kNoValue);
        continue;
      }
      SuiteDrawer drawer{pool, std::move(rows), classes,
                         rng.stream("suites").stream(size).stream(half)};
      for (std::size_t suite = 0; suite < count; ++suite)
        all.push_back(of(drawer.next(draw, size)));
    }
  }
  return all;
}

Sample RandomSuites::group(const Sample& scores, std::size_t size, std::size_t half) const {
  return to_vector(std::span{scores}.subspan(((size * halves) + half) * count, count));
}

}  // namespace dxrun
