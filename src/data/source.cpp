#include "data/source.hpp"

#include "data/idx.hpp"

namespace dxrun {

InputSpace read_input_space(Options& input, const Catalogue& /*catalogue*/) {
  const auto extent = [&](const std::string& key, std::optional<std::int64_t> fallback,
                          double most) {
    return static_cast<int>(input.integer(key, fallback, {1, most}, "the images' " + key));
  };
  InputSpace space;
  space.shape.height = extent("height", {}, 8192);
  space.shape.width = extent("width", {}, 8192);
  space.shape.channels = extent("channels", 1, 4);
  space.unit = static_cast<float>(input.number("unit", InputSpace::kHigh, kPositive,
                                               "the grey level that the models see as 1"));
  return space;
}

Source::Source(Options& split, const InputSpace& space, const Catalogue& catalogue)
    : space_{space},
      images_{split, "images", "an IDX file of images", catalogue},
      labels_{split, "labels", "an IDX file of labels", catalogue},
      prefix_{split.prefix("labels")} {}

Dataset Source::read() const {
  Problems problems;
  IdxFile images;
  IdxFile labels;
  images_.attempt(problems,
                  [&](const auto& path) { images = read_idx_images(path, space_.shape); });
  labels_.attempt(problems, [&](const auto& path) { labels = read_idx_labels(path); });
  Dataset data{space_};
  if (images.extents.empty() || labels.extents.empty()) throw InputError{problems.list()};
  problems.attempt([&] { data = pair_idx(images, labels, space_.shape); }, prefix_);
  problems.throw_if_any();
  return data;
}

}  // namespace dxrun
