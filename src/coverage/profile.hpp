#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/node_memory.hpp"
#include "coverage/neurons.hpp"

namespace dxrun {

// What a model's neurons did on the inputs that criteria are calibrated on.
class Profile {
 public:
  // Each input's own values are kept for the neurons in `traced`, which ascend.
  Profile(std::size_t neurons, std::vector<std::size_t> traced);

  void add(const Activations& activations);
  // Sums depend on the order, so callers keep it fixed.
  void append(const Profile& later);

  float low(std::size_t neuron) const { return low_[neuron]; }
  float high(std::size_t neuron) const { return high_[neuron]; }
  double deviation(std::size_t neuron) const;
  std::size_t size() const { return predicted_.size(); }
  std::size_t classes() const;  // up to the last that was predicted
  // Returns [input][neuron] for the inputs put into one class, or else for all. `neurons` must be
  // among those traced. With `only_right`, the inputs that have another label are left out.
  std::vector<float> traces(std::span<const std::size_t> neurons,
                            std::optional<std::size_t> of_class, bool only_right = false) const;
  const std::vector<std::size_t>& traced() const { return traced_; }

  // For ranks and caches of the same build. Loading fails where the size does not fit.
  std::string save() const;
  bool load(std::string_view bytes);
  // For a whole profile that every rank holds.
  void share() const { share_on_node(traces_); }

 private:
  std::vector<std::size_t> traced_;
  std::vector<float> low_;
  std::vector<float> high_;
  std::vector<double> mean_;
  std::vector<double> squares_;  // summed squared deviations from the mean
  std::vector<int> predicted_;   // by input
  std::vector<int> labels_;      // likewise
  PagedVector<float> traces_;    // [input][traced neuron]
};

}  // namespace dxrun
