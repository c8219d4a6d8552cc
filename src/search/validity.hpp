#pragma once

#include "base/bytes.hpp"
#include "base/rng.hpp"
#include "config/plug_in.hpp"
#include "input/dataset.hpp"

namespace dxrun {

// A model's estimate of whether an input still resembles the data. It has no vote.
class Validity {
 public:
  virtual ~Validity() = default;

  // Trains on most of the data, and sets the threshold on the rest. Returns all that load() needs.
  virtual Bytes fit(const Dataset& data) const = 0;
  // Returns false where the bytes do not fit.
  virtual bool load(const Bytes& fitted) = 0;
  // Above 1, the input counts as invalid. `gradient`, unless empty, gets the derivative by the
  // input.
  virtual float strangeness(std::span<const float> input, std::span<float> gradient) const = 0;
};

// The inputs that a score learns from, and those that set its threshold.
struct ValiditySample {
  using Rows = std::vector<std::uint32_t>;

  explicit ValiditySample(Options& options)
      : count(options.integer("count", 20'000, {20, kLargest},
                              "at most so many training inputs, of which a tenth is held out")),
        false_alarms{options.number("false_alarms", 0.01, {0, 0.5},
                                    "the share of held-out inputs that it calls invalid")} {}

  std::pair<Rows, Rows> rows_of(const Dataset& data) const {
    const auto rows = Rng{1}.sample(data.size(), std::min(count, data.size()));
    const auto held_out = std::max<std::ptrdiff_t>(std::ssize(rows) / 10, 1);
    const auto training = std::max<std::ptrdiff_t>(std::ssize(rows) - held_out, 1);
    return {{rows.begin(), rows.begin() + training}, {rows.end() - held_out, rows.end()}};
  }

  std::size_t count;
  double false_alarms;
};

// "none" is registered and makes a null one.
const Registry<Validity, InputSpace>& validities();

}  // namespace dxrun
