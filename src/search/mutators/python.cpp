// A mutator that is a Python class. python/dxrun/worker/mutators.py is the other side.
#include "config/python_class.hpp"
#include "search/fuzzing/mutator.hpp"

namespace dxrun {

std::unique_ptr<Mutator> make_python_mutator(Options& options, const Mode& /*mode*/) {
  const auto own_class = read_python_class(options, "mutate", {"weight"});
  std::unique_ptr<Mutator> mutator;
  const auto make = [&] {
    const auto own = own_class->make("adapt", {"mutators"});
    const auto apply = [own](const Encoded& image, Shape shape, double parameter, Rng draws) {
      return from_bytes<std::uint8_t>(own->call(
          "mutate",
          {to_bytes(image), to_bytes(std::vector{shape.channels, shape.height, shape.width}),
           to_bytes(std::vector{parameter}), to_bytes(std::vector{draws.next()})}));
    };
    const bool moves_pixels = own_class->call("attribute", {"geometric"}) == "1";
    mutator = std::make_unique<Mutator>(
        Mutator{apply, moves_pixels ? Mutator::Kind::kGeometric : Mutator::Kind::kRandom,
                from_bytes<double>(own->call("parameters")), /*is_users=*/true});
  };
  if (own_class) options.problems().attempt(make, options.prefix("file"));
  return mutator;
}

}  // namespace dxrun
