#include <cmath>

#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/normal.hpp>
#include <fmt/format.h>

#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

// Dola, Dwyer and Soffa 2023. The neurons are a variational autoencoder's means, and then the logs
// of its variances. An item is a choice of `strength` dimensions, with a bin in each.
class InputDistribution final : public Gauge {
 public:
  InputDistribution(const Subject& subject, std::size_t bins, std::size_t strength) {
    constexpr double kOutsideShell = 1e-4;
    constexpr double kMostItems = 1 << 30;
    find_dimensions(subject);
    const auto count = static_cast<double>(dimensions_.size());
    strength_ = std::min(strength, dimensions_.size());
    if (dimensions_.empty()) return;
    double items = 1;
    for (std::size_t i = 0; i < strength_; ++i)
      items = items * (count - static_cast<double>(i)) / static_cast<double>(i + 1) *
              static_cast<double>(bins);
    if (items > kMostItems) {
      throw InputError{fmt::format(
          "idc would have over 2^30 items in the encoder's {} dimensions; lower bins or strength",
          count)};
    }
    items_ = std::llround(items);
    cells_ = std::llround(std::pow(bins, strength_));
    for (std::size_t bin = 1; bin < bins; ++bin)
      edges_.push_back(quantile(boost::math::normal{}, ratio(bin, bins)));
    const boost::math::chi_squared squared_length{count};
    shell_ = {std::sqrt(quantile(squared_length, kOutsideShell / 2)),
              std::sqrt(quantile(squared_length, 1 - (kOutsideShell / 2)))};
  }

  std::size_t items() const override { return items_; }

  void observe(const Activations& activations, Observation& out) const override {
    std::vector<std::size_t> bins;
    double squares = 0;
    for (const double mean : activations.of(dimensions_)) {
      bins.push_back(std::ranges::upper_bound(edges_, mean) - edges_.begin());
      squares += mean * mean;
    }
    const double length = std::sqrt(squares);
    if (!bins.empty() && length >= shell_.first && length <= shell_.second)
      add_items(bins, strength_, 0, out.items);
  }

  std::string remark() const override {
    return fmt::format("{} dimensions carry information, and the shell spans {:.3f} to {:.3f}",
                       dimensions_.size(), shell_.first, shell_.second);
  }

  // The tested model has no gradient of the encoder's outputs.
  std::optional<std::size_t> pick(const Bitmap& /*covered*/, const Activations& /*now*/,
                                  Rng& /*rng*/) const override {
    return std::nullopt;
  }
  double steer(std::size_t /*item*/, const Activations& /*now*/,
               NeuronTerms& /*terms*/) const override {
    return 0;
  }

 private:
  // Those whose mean Kullback-Leibler divergence from the prior shows that they are used.
  void find_dimensions(const Subject& subject) {
    constexpr double kLeastDivergence = 0.01;
    const auto count = subject.layout.size() / 2;
    for (std::size_t dimension = 0; dimension < count; ++dimension) {
      const auto values = subject.profile->traces(std::array{dimension, count + dimension}, {});
      double sum = 0;
      for (std::size_t i = 0; i < values.size(); i += 2) {
        const double mean = values[i];
        const double log_variance = values[i + 1];
        sum += ((mean * mean) + std::exp(log_variance) - 1 - log_variance) / 2;
      }
      if (ratio(sum, subject.profile->size()) > kLeastDivergence) dimensions_.push_back(dimension);
    }
  }

  // Each choice of dimensions gives one item, so their number so far says which choice this is.
  void add_items(std::span<const std::size_t> bins, std::size_t left, std::size_t cell,
                 std::vector<std::size_t>& items) const {
    if (left == 0) return items.push_back((items.size() * cells_) + cell);
    for (std::size_t i = 0; i + left <= bins.size(); ++i)
      add_items(bins.subspan(i + 1), left - 1, (cell * (edges_.size() + 1)) + bins[i], items);
  }

  std::vector<std::size_t> dimensions_;
  std::size_t strength_ = 0;
  std::size_t cells_ = 0;  // for each choice of dimensions
  std::size_t items_ = 0;
  std::vector<double> edges_;
  std::pair<double, double> shell_;
};

}  // namespace

std::unique_ptr<Criterion> make_idc(Options& options, const Layouts& /*layouts*/) {
  options.raw("encoder", "a variational autoencoder's encoder, as {file = ...}");
  const std::size_t bins = options.integer("bins", 20, {2, 1000}, "in each dimension");
  const std::size_t strength = options.integer("strength", 3, {1, 6}, "dimensions in an item");
  return gauged_by<InputDistribution>({.profiled = true,
                                       .traced = {{"all"}},
                                       .layered = false,
                                       .needs_hidden_layers = false,
                                       .reads_encoder = true},
                                      bins, strength);
}

}  // namespace dxrun
