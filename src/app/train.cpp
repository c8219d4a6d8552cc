#include <fmt/format.h>

#include "app/progress_display.hpp"
#include "app/render.hpp"
#include "app/setup.hpp"
#include "model/keras.hpp"

namespace dxrun {

int train_command(const World& world, const Arguments& arguments) {
  const auto domain = set_up_domain(world, arguments, /*for_training=*/true);
  std::vector<TrainingJob> jobs;
  std::vector<fs::path> files;
  Problems problems;
  for (std::size_t model = 0; model < domain->models().size(); ++model) {
    const auto& job = jobs.emplace_back(domain->training_job(model));
    const auto& file = files.emplace_back(arguments.out.empty()
                                              ? job.cache_files().back()
                                              : fs::path{arguments.out} / (job.start.name + ".h5"));
    if (!world.is_root()) continue;
    problems.attempt([&] { require_writable(file); });
    if (!arguments.out.empty() && !arguments.force && is_present(file)) {
      problems.add(file.string() + " exists; give another --out, or replace it with --force");
    }
  }
  world.agree(problems);

  ProgressDisplay display;
  Models models;
  for (const auto& trained : train_models(world, jobs, std::ref(display)))
    models.push_back(trained.back());
  if (!world.is_root()) return kExitDone;
  const auto backend = choose_backend("auto", models);
  const auto split = held_out_split(*domain);
  Table table{"models",
              fmt::format("Trained on {} images for {} epochs; accuracy in percent on the {} split",
                          jobs.front().data.size(), jobs.front().recipe.epochs, split)};
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (!arguments.out.empty()) write_keras_weights(files[i], models[i]->graph);
    table.add({{"model", models[i]->name},
               {"accuracy", accuracy(backend, models[i]->graph, *domain->split(split))},
               {"weights", files[i].string()}});
  }
  print_tables({&table, 1}, "text", domain->stand_in_note());
  return kExitDone;
}

}  // namespace dxrun
