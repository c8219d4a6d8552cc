// An oracle that is a Python class. python/dxrun/worker/oracles.py is the other side of this call.
#include "config/python_class.hpp"
#include "search/oracle.hpp"

namespace dxrun {
namespace {

class PythonOracle final : public Oracle {
 public:
  PythonOracle(Options& options, const OracleContext& context)
      : Oracle{read_comparison(options, context)} {
    const auto own = read_python_class(options, "fires", {"margin", "threshold"});
    const auto make = [&] {
      compares_models_ = own->call("attribute", {"compares_models"}) == "1";
      needs_labels_ = own->call("attribute", {"needs_labels"}) == "1";
      own_ = own->make("adapt", {"oracles"});
    };
    if (own) options.problems().attempt(make, options.prefix("file"));
  }

  Verdict judge(const Case& at_hand) const override {
    // Replay does not evaluate the seed of an oracle that compares models.
    std::array asked{to_bytes(std::vector{static_cast<double>(at_hand.scores.size()), at_hand.truth,
                                          double{at_hand.noise}}),
                     joined_bytes(at_hand.scores),
                     joined_bytes(compares_models_ ? at_hand.scores : at_hand.of_seed)};
    // A search asks about each input several times.
    if (asked != last_asked_) {
      const auto answer = own_->call("judge", {asked[0], asked[1], asked[2]});
      last_verdict_ = {!answer.empty(), answer.size() > 1};
      last_asked_ = std::move(asked);
    }
    return last_verdict_;
  }
  bool compares_models() const override { return compares_models_; }
  bool needs_truth() const override { return needs_labels_; }

 private:
  std::shared_ptr<const PythonObject> own_;
  bool compares_models_ = false;
  bool needs_labels_ = false;
  mutable std::array<Bytes, 3> last_asked_;
  mutable Verdict last_verdict_;
};

}  // namespace

std::unique_ptr<Oracle> make_python_oracle(Options& options, const OracleContext& context) {
  return std::make_unique<PythonOracle>(options, context);
}

}  // namespace dxrun
