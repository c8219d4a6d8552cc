// A job whose last rank fails in the middle of a round, for the end-to-end tests to run.
#include <stdexcept>

#include "app/commands.hpp"
#include "engine/engine.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

class Failing final : public Oracle {
 public:
  using Oracle::Oracle;

  bool compares_models() const override { return true; }
  Verdict judge(const Case& /*at_hand*/) const override {
    throw std::runtime_error{"the oracle caught fire"};
  }
};

int job(const Communicator& world) {
  auto trial = test::small_trial("name = 'deepxplore'");
  trial.round_size = 16;
  if (world.rank() == world.size() - 1)
    trial.method.oracle = std::make_shared<Failing>(trial.method.oracle->comparison);
  std::optional<Journal> journal;
  if (world.is_root()) journal.emplace("journal", Identity{"identity"}, true);
  WorkQueue queue{world, {}, journal ? &*journal : nullptr};
  Engine{queue, lanes_backend()}.run({trial});
  return kExitDone;
}

}  // namespace
}  // namespace dxrun

int main() { return dxrun::run_on_all_ranks(dxrun::job); }
