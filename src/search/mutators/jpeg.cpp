#include <algorithm>

#include "data/formats/image_formats.hpp"
#include "search/fuzzing/mutator.hpp"

namespace dxrun {
namespace {

// JPEG has no alpha, so that channel stays.
Encoded compress_colours(Encoded image, Shape shape, double quality, Rng /*draws*/) {
  const int colours = shape.channels < 3 ? 1 : 3;
  const auto bytes = encode_jpeg(with_channels({shape, image}, colours), static_cast<int>(quality));
  Image changed;
  read_jpeg(bytes, "a mutant", &changed);
  for (std::size_t place = 0; place < shape.area(); ++place)
    std::copy_n(&changed.pixels[place * colours], colours, &image[place * shape.channels]);
  return image;
}

}  // namespace

std::unique_ptr<Mutator> make_jpeg(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kUniform,
                    {"libjpeg's quality", 10, 90, 10, {1, 100}, Parameter::Values::kWhole},
                    compress_colours);
}

}  // namespace dxrun
