#pragma once

#include "base/files.hpp"
#include "engine/active_trial.hpp"

namespace dxrun::test {

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  fs::path operator/(const std::string& name) const { return path_ / name; }

 private:
  fs::path path_;
};

// Builds a plug-in from the keys of its table, and throws on any problem.
Value table_of(const std::string& keys);
template <class Product, class... Context>
std::shared_ptr<Product> make(const Registry<Product, Context...>& registry,
                              const std::string& keys, const Context&... context) {
  Problems problems;
  Options options{table_of(keys), "", problems};
  auto product = registry.make(options, {}, {}, context...);
  options.finish();
  problems.throw_if_any();
  return product;
}

Method method_of(const std::string& generator, const std::string& constraint,
                 const std::string& guide, Shape shape, std::size_t models = 3);

std::shared_ptr<const Model> with_random_weights(Graph graph, Rng rng);
std::vector<float> random_input(Shape shape, Rng& rng);

// Three small convolutional networks that differ a little, and 60 random images of 8x8.
Trial small_trial(const std::string& generator,
                  const std::string& constraint = "name = 'occl', height = 4, width = 4",
                  const std::string& guide = "name = 'nc', threshold = 0.6");

// Every seed against the empty guide, on lanes.
std::vector<Outcome> search_all(const Trial& trial, std::size_t cached_inputs = 64);

// One rank, with a cache of its own.
const Communicator& world();

float largest_difference(std::span<const float> a, std::span<const float> b);
float largest_magnitude(std::span<const float> values);

}  // namespace dxrun::test
