#include "data/formats/jpeg.hpp"

#include <algorithm>

#include "search/fuzzing/mutator.hpp"

namespace dxrun {
namespace {

Encoded through_jpeg(const Image& image, double quality) {
  Image decoded;
  read_jpeg(encode_jpeg(image, static_cast<int>(quality)), "a mutant", &decoded);
  return std::move(decoded.pixels);
}

// JPEG has no alpha, so that channel stays.
Encoded compress_colours(Encoded image, Shape shape, double quality, Rng /*draws*/) {
  const std::size_t colours = shape.channels < 3 ? 1 : 3;
  Image plain{{static_cast<int>(colours), shape.height, shape.width}};
  for (std::size_t i = 0; i < image.size(); i += shape.channels)
    std::copy_n(&image[i], colours, std::back_inserter(plain.pixels));
  const auto changed = through_jpeg(plain, quality);
  for (std::size_t place = 0; place < shape.area(); ++place)
    std::copy_n(&changed[place * colours], colours, &image[place * shape.channels]);
  return image;
}

}  // namespace

std::unique_ptr<Mutator> make_jpeg(Options& options, const Mode& /*mode*/) {
  return mutator_of(options, Mutator::Kind::kUniform,
                    {"libjpeg's quality", 10, 90, 10, {1, 100}, Parameter::Values::kWhole},
                    compress_colours);
}

}  // namespace dxrun
