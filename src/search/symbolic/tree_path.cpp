#include "search/symbolic/tree_path.hpp"

#include <algorithm>
#include <map>

namespace dxrun {
namespace {

// Gini impurity times the number of samples.
class Impurity {
 public:
  void add(float answer, double times) {
    auto& count = counts_[answer];
    squares_ += times * ((2 * count) + times);
    count += times;
    total_ += times;
  }
  double value() const { return total_ - (squares_ / total_); }

 private:
  std::map<float, double> counts_;
  double squares_ = 0;
  double total_ = 0;
};

struct Split {
  std::size_t feature = 0;
  float below = 0;
  float above = 0;
  double gain = 0;
};

Split best_split(std::vector<const Labelled*>& samples) {
  constexpr double kLeastGain = 1e-9;
  Impurity all;
  for (const auto* sample : samples) all.add(sample->answer, 1);
  Split best;
  for (std::size_t feature = 0; all.value() > kLeastGain && feature < samples.front()->input.size();
       ++feature) {
    const auto value = [=](const Labelled* sample) { return sample->input[feature]; };
    std::ranges::stable_sort(samples, {}, value);
    Impurity left;
    auto right = all;
    for (std::size_t i = 0; i + 1 < samples.size(); ++i) {
      left.add(samples[i]->answer, 1);
      right.add(samples[i]->answer, -1);
      const double gain = all.value() - left.value() - right.value();
      if (value(samples[i]) < value(samples[i + 1]) && gain > best.gain + kLeastGain)
        best = {feature, value(samples[i]), value(samples[i + 1]), gain};
    }
  }
  return best;
}

}  // namespace

std::vector<Decision> tree_path(std::span<const Labelled> samples, std::span<const float> input,
                                std::size_t depth) {
  std::vector<const Labelled*> here;
  for (const auto& sample : samples) here.push_back(&sample);
  std::vector<Decision> path;
  while (path.size() < depth && here.size() > 1) {
    const auto split = best_split(here);
    if (split.gain == 0) break;
    const auto is_below = [&](float value) { return 2 * value <= split.below + split.above; };
    const bool side = is_below(input[split.feature]);
    path.push_back({split.feature, side ? split.above : split.below});
    std::erase_if(here, [&](const Labelled* sample) {
      return is_below(sample->input[split.feature]) != side;
    });
  }
  return path;
}

}  // namespace dxrun
