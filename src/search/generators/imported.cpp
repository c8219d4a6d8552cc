#include <map>

#include "data/source.hpp"
#include "search/search.hpp"

namespace dxrun {
namespace {

// Puts inputs that another tool has made before the oracle, each in the search of its seed.
class Imported final : public Generator {
 public:
  Imported(Options& options, const InputSpace& space)
      : rows_{options.integers("seed_rows", {}, kNonNegative,
                               "the row of each input's seed; by default, its own row")},
        cost_{options.integer("cost", 0, kNonNegative, "passes that the tool spent on each seed")} {
    traits = {.usual_bound = UsualBound::kSmall,
              .models_per_gradient = 0,
              .takes_text = true,
              .imports_inputs = true};
    options.raw("inputs_sha256", "of the inputs, as a result stores it");
    if (!space.format || !options.has("inputs")) {
      options.raw("inputs", "a table with the keys of a split, as in {images = \"made.npy\"}");
      if (space.format) options.reject("inputs", "is required, as in {images = \"made.npy\"}");
      return;
    }
    const Source source{options.table("inputs"), space, Catalogue{}};
    if (!options.problems().attempt(
            [&] { inputs_ = std::make_shared<const Dataset>(source.read()); }))
      return;
    options.pin("inputs_sha256", inputs_->content_hash());
  }

  Routine search(Search& search) const override {
    if (!search.spend(cost_)) co_return;
    Floats input(search.seed().size());
    for (auto [made, end] = by_seed_.equal_range(search.seed_row()); made != end; ++made) {
      inputs_->read(made->second, input);
      co_await search.evaluate(input);
      if (search.verdict().firm) co_await search.report(search.steps());
    }
  }

 private:
  // An input that is paired with the wrong seed would pass for a finding, and is far from it.
  void fit(Options& options, const ArmContext& arm) override {
    require_free_walk(options, arm);
    if (!inputs_ || arm.seeds == nullptr) return;
    const auto count = rows_.empty() ? arm.seeds->size() : rows_.size();
    if (count != inputs_->size())
      return options.reject("seed_rows",
                            "there are {} inputs for {} seeds; list the row of each one's seed",
                            inputs_->size(), count);
    Floats seed(inputs_->shape().size());
    Floats input(seed.size());
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t row = rows_.empty() ? i : rows_[i];
      if (row >= arm.seeds->size())
        return options.reject("seed_rows", "the seeds' split has only {} rows", arm.seeds->size());
      arm.seeds->read(row, seed);
      inputs_->read(i, input);
      auto allowed = input;
      arm.constraint.confine(seed, allowed);
      inputs_->space().make_valid(allowed, allowed);
      if (allowed != input)
        return options.reject("name",
                              "input {} differs from its seed, row {}, by more than the constraint "
                              "allows; check seed_rows, or widen the constraint",
                              i, row);
      by_seed_.emplace(row, i);
    }
  }

  std::vector<std::int64_t> rows_;
  std::int64_t cost_;
  std::shared_ptr<const Dataset> inputs_;
  std::multimap<std::size_t, std::size_t> by_seed_;
};

}  // namespace

std::unique_ptr<Generator> make_imported(Options& options, const GeneratorContext& context) {
  return std::make_unique<Imported>(options, context.space);
}

}  // namespace dxrun
