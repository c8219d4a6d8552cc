#include "search/search.hpp"

namespace dxrun {
namespace {

class SeedsOnly final : public Generator {
 public:
  SeedsOnly() {
    traits = {.changes_seeds = false,
              .usual_bound = UsualBound::kOwn,
              .models_per_gradient = 0,
              .takes_text = true};
  }

  Routine search(Search& search) const override {
    search.guide().cover();
    co_return;
  }
};

}  // namespace

std::unique_ptr<Generator> make_seeds_only(Options& /*options*/,
                                           const GeneratorContext& /*context*/) {
  return std::make_unique<SeedsOnly>();
}

}  // namespace dxrun
