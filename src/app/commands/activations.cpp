// Saves a domain's inputs and its models' neurons on them, as NumPy arrays.

#include <boost/json.hpp>

#include "app/progress_display.hpp"
#include "app/render.hpp"
#include "app/setup.hpp"
#include "base/ranges.hpp"
#include "config/toml.hpp"
#include "data/formats/npy.hpp"
#include "experiment/domain/domain.hpp"
#include "input/texts.hpp"
#include "search/reader.hpp"

namespace dxrun {
namespace {

void save_inputs(const fs::path& path, const Dataset& data, std::size_t count) {
  NpyFile file{path, count, data.space().axes().extents};
  for (std::size_t row = 0; row < count; ++row) file.add(data.space().as_stored(data.encoded(row)));
  file.commit();
}

void save_texts(const fs::path& path, const Dataset& data, std::size_t count) {
  boost::json::array texts;
  for (std::size_t row = 0; row < count; ++row) texts.emplace_back(stored_text(data.encoded(row)));
  write_atomically(path, boost::json::serialize(texts) + "\n");
}

// The values that the array's floats stand for.
void save_table(const fs::path& path, const Dataset& data, std::size_t count) {
  const auto& features = *data.space().features;
  auto text = csv_line(to_vector(features, [](const Feature& one) { return Cell{one.name}; }));
  for (std::size_t row = 0; row < count; ++row) {
    const auto held = data.space().decode(data.encoded(row));
    text += csv_line(to_vector(indices_below(held.size()),
                               [&](std::size_t i) { return features[i].value_of(held[i]); }));
  }
  write_atomically(path, text);
}

void save_neurons(const fs::path& path, const Backend& backend, const Models& one,
                  const NeuronMap& map, const Dataset& data, std::size_t count) {
  NpyFile file{path, count, {map.layout.size()}};
  Activations activations;
  evaluate_all(
      *backend.make_evaluator(one), one, count,
      [&](std::size_t row, std::span<float> input) { data.read(row, input); },
      [&](std::size_t /*row*/, const Reader& reader) {
        reader.activations(0, map, activations);
        file.add(activations.values);
      });
  file.commit();
}

}  // namespace

int activations_command(const Communicator& world, const Arguments& arguments) {
  const auto domain = set_up_domain(world, arguments, /*for_training=*/false);
  const fs::path out{arguments.out};
  Problems problems;
  NeuronChoice neurons;
  const Backend* backend = nullptr;
  problems.attempt([&] {
    if (is_present(out) && !(fs::is_directory(out) && fs::is_empty(out)))
      throw InputError{arguments.out + " exists; name a new or empty folder"};
    backend = &choose_backend(arguments.backend, domain->models);
    Options options{parse_setting("neurons=" + arguments.neurons).value, "neurons", problems};
    neurons = NeuronChoice::read(options, domain->models);
    options.finish();
  });
  world.agree(problems);
  WorkQueue queue{world, ProgressDisplay{}};
  const auto models = train_missing(*domain, domain->models, queue).models;
  if (!world.is_root()) return kExitDone;

  const auto& data = *domain->splits.at(domain->splits.held_out());
  const auto count = std::min(arguments.count, data.size());
  fs::create_directories(out / "neurons");
  if (data.space().is_text()) {
    save_texts(out / "inputs.json", data, count);
  } else {
    save_inputs(out / "inputs.npy", data, count);
  }
  if (data.space().features && !std::ranges::all_of(*data.space().features, &Feature::is_plain))
    save_table(out / "inputs.csv", data, count);
  Table table{"layers", "The columns of " + (out / "neurons/MODEL.npy").string()};
  for (const auto& model : models) {
    const NeuronMap map{model->graph, neurons};
    save_neurons(out / "neurons" / (model->name + ".npy"), *backend, {model}, map, data, count);
    for (const auto& layer : map.layout.layers) {
      table.add({{"model", model->name},
                 {"layer", layer.name},
                 {"kind", layer.kind()},
                 {"first", layer.first},
                 {"neurons", layer.size}});
    }
  }
  print_tables({&table, 1}, arguments.format, domain->stand_ins.note);
  return kExitDone;
}

}  // namespace dxrun
