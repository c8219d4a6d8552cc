#include "search/encoder.hpp"

#include "backend/onednn_backend.hpp"
#include "data/images/resize.hpp"
#include "data/input_kind.hpp"
#include "model/entry.hpp"
#include "search/reader.hpp"

namespace dxrun {

std::shared_ptr<const Encoder> Encoder::read(Options& options, const InputSpace& space) {
  if (!options.has("file")) {
    options.reject("file", R"(is required, as in encoder = {file = "encoder.onnx"})");
    return nullptr;
  }
  auto scaled = space;
  if (options.given("resize")) {
    const auto side =
        options.integer("resize", {}, {1, 4096}, "the side that images are scaled to");
    if (space.kind != InputKind::kImage) options.reject("resize", "is for images");
    scaled.shape.height = scaled.shape.width = static_cast<int>(side);
  }
  if (space.is_text()) options.reject("file", "must take numbers, and the inputs are texts");
  if (!options.problems().empty()) return nullptr;
  options.supply("output", Value{"values"});
  options.raw("sha256");
  ModelEntry entry{options, "the encoder", scaled, Catalogue{}};
  if (!entry.sound()) return nullptr;
  options.pin("sha256", entry.model.sha256);
  if (const auto obstacle = onednn_backend().obstacle(entry.model); !obstacle.empty()) {
    options.reject("file", "cannot be run: " + obstacle);
    return nullptr;
  }
  auto encoder = std::make_shared<const Encoder>(std::move(entry.model), space, scaled.shape);
  if (encoder->size() % 2 != 0)
    options.reject("file", "must give each dimension's mean, and then the logs of their variances");
  return encoder;
}

Encoder::Encoder(Model model, InputSpace space, Shape scaled)
    : models_{std::make_shared<const Model>(std::move(model))},
      space_{std::move(space)},
      scaled_{scaled} {}

std::size_t Encoder::size() const {
  const auto& graph = models_.front()->graph;
  return graph[graph.scores()].shape.size();
}

// Inputs come one at a time, which only this back end runs without empty slots.
std::vector<float> Encoder::outputs(std::span<const float> input) const {
  if (!evaluator_) evaluator_ = onednn_backend().make_evaluator(models_);
  const auto shape = space_.shape;
  std::vector<float> given(input.size());
  for (std::size_t i = 0; i < input.size(); ++i)
    given[(i % shape.area() * shape.channels) + (i / shape.area())] = input[i];
  if (scaled_ != shape) {
    space_.make_valid(given, given);
    const auto pixels =
        Fit{.target = scaled_, .stretch = true}.apply({shape, space_.encode(given)}, "an input");
    given.assign(pixels.begin(), pixels.end());
  }
  evaluator_->forward(std::array{std::span<const float>{given}});
  std::vector<Scores> scores;
  Reader{*evaluator_, models_, 0}.scores(scores);
  return scores.front();
}

}  // namespace dxrun
