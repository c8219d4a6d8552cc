#include <fmt/format.h>

#include "app/progress_display.hpp"
#include "app/render.hpp"
#include "app/setup.hpp"

namespace dxrun {
namespace {

Table layers_of(const Model& model) {
  const auto& graph = model.graph;
  Table table{model.name,
              model.name + ", from " + (model.file.empty() ? "training here" : model.file)};
  TensorId next = 0;
  for (const auto& layer : graph.layers()) {
    std::size_t parameters = 0;
    for (; next <= layer.tensor; ++next)
      parameters += graph[next].weights.size() + graph[next].bias.size();
    table.add({{"layer", layer.name},
               {"output", graph[layer.tensor].shape.text()},
               {"neurons", graph[layer.tensor].shape.channels},
               {"parameters", parameters}});
  }
  return table;
}

}  // namespace

int inspect_command(const World& world, const Arguments& arguments) {
  const auto domain = set_up_domain(world, arguments, /*for_training=*/false);
  Problems problems;
  auto backend = Backend::kLanes;
  problems.attempt([&] { backend = choose_backend(arguments.backend, domain->models()); });
  world.agree(problems);
  ProgressDisplay display;
  domain->train_missing(world, std::ref(display));
  if (!world.is_root()) return kExitDone;

  const auto split = held_out_split(*domain);
  const auto& data = *domain->split(split);
  std::vector tables{
      Table{"models",
            fmt::format("{}: inputs of {}; accuracy in percent on the {} images of the {} split",
                        domain->name(), data.shape().text(), data.size(), split)}};
  for (const auto& model : domain->models()) {
    tables.front().add({{"model", model->name},
                        {"neurons", model->graph.neurons()},
                        {"parameters", model->graph.parameters()},
                        {"accuracy", accuracy(backend, model->graph, data)},
                        {"backend", name_of(backend)}});
    tables.push_back(layers_of(*model));
  }
  print_tables(tables, "text", domain->stand_in_note());
  return kExitDone;
}

}  // namespace dxrun
