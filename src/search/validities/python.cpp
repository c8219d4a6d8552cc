// A validity score that is a Python class. python/dxrun/worker/validities.py is the other side.
#include "base/rng.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"
#include "search/validity.hpp"

namespace dxrun {
namespace {

class PythonValidity final : public Validity {
 public:
  PythonValidity(Options& options, const InputSpace& space) : sample_{options} {
    const auto own =
        read_python_class(options, "strangeness", {"count", "false_alarms", "only", "penalty"});
    const auto facts = toml_table(
        {{"shape", extents_of(space.axes().extents)}, {"false_alarms", sample_.false_alarms}});
    const auto make = [&] { own_ = own->make("adapt", {"validities", to_toml(facts)}); };
    if (own) options.problems().attempt(make, options.prefix("file"));
  }

  Bytes fit(const Dataset& data) const override {
    const auto values_of = [&](const std::vector<std::uint32_t>& rows) {
      Bytes all;
      for (const auto row : rows) all += to_bytes(data.space().as_stored(data.encoded(row)));
      return all;
    };
    const auto [training, held_out] = sample_.rows_of(data);
    return own_->call("fit", {values_of(training), values_of(held_out)});
  }

  bool load(const Bytes& fitted) override {
    return !fitted.empty() && own_->call("load", {fitted}).empty();
  }

  float strangeness(std::span<const float> input, std::span<float> gradient) const override {
    std::vector<float> stored{input.begin(), input.end()};
    std::ranges::replace(stored, kGap, NAN);
    const auto answer =
        own_->call_for_parts("strangeness", {view_of<float>(stored), gradient.empty() ? "" : "1"});
    std::ranges::copy(from_bytes<float>(answer.at(1)), gradient.begin());
    return from_bytes<float>(answer.front()).at(0);
  }

 private:
  ValiditySample sample_;
  std::shared_ptr<const PythonObject> own_;
};

}  // namespace

std::unique_ptr<Validity> make_python_validity(Options& options, const InputSpace& space) {
  return std::make_unique<PythonValidity>(options, space);
}

}  // namespace dxrun
