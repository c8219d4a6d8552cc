#include "search/search.hpp"

namespace dxrun {
namespace {

class SeedsOnly final : public Generator {
 public:
  Routine search(Search& search) const override {
    co_await search.evaluate(search.seed());
    search.guide().cover();
    if (search.verdict().firm) co_await search.report(0);
  }

  std::size_t models_per_gradient(const Constraint& /*constraint*/) const override { return 0; }
  bool changes_seeds() const override { return false; }
  bool constrained_by_default() const override { return false; }
};

}  // namespace

std::unique_ptr<Generator> make_seeds_only(Options& /*options*/,
                                           const GeneratorContext& /*context*/) {
  return std::make_unique<SeedsOnly>();
}

}  // namespace dxrun
