#include "search/constraints/patch.hpp"

namespace dxrun {
namespace {

class Occlusion final : public Constraint {
 public:
  Occlusion(Options& options, const ConstraintContext& context)
      : patch_{Patch::read(options, context.space.shape, 10)} {
    // The authors' code keeps to the top-left corner; the paper allows any place.
    const auto corner = context.mode == Mode::kReleased ? std::optional{0} : std::nullopt;
    row_ =
        options.integer_or("random", "row", corner, {0, 1.0 * patch_.image.height - patch_.height},
                           "its top row (0 in released mode)");
    column_ =
        options.integer_or("random", "column", corner, {0, 1.0 * patch_.image.width - patch_.width},
                           "its left column (0 in released mode)");
  }

  Walk start(Rng rng) const override {
    auto patch = patch_.anywhere(rng);
    patch.row = static_cast<int>(row_.value_or(patch.row));
    patch.column = static_cast<int>(column_.value_or(patch.column));
    return [patch](std::span<float> x, std::span<const float> gradient, float stride) {
      patch.for_each([&](std::size_t i) { x[i] += stride * gradient[i]; });
    };
  }

 private:
  Patch patch_;
  std::optional<std::int64_t> row_;
  std::optional<std::int64_t> column_;
};

}  // namespace

std::unique_ptr<Constraint> make_occl(Options& options, const ConstraintContext& context) {
  context.require_images(options);
  return std::make_unique<Occlusion>(options, context);
}

}  // namespace dxrun
