#include <fmt/format.h>

#include "app/progress_display.hpp"
#include "app/render.hpp"
#include "app/setup.hpp"
#include "experiment/domain/domain.hpp"
#include "model/layers.hpp"
#include "model/onnx/export.hpp"
#include "study/quality.hpp"

namespace dxrun {

int train_command(const Communicator& world, const Arguments& arguments) {
  const auto domain = set_up_domain(world, arguments, /*for_training=*/true);
  std::vector<TrainingJob> jobs;
  std::vector<fs::path> files;
  Problems problems;
  if (arguments.onnx && arguments.out.empty()) problems.add("--onnx needs a folder as --out");
  for (std::size_t model = 0; model < domain->models.size(); ++model) {
    if (!domain->is_trainable(model)) continue;
    const auto& job = jobs.emplace_back(training_job(*domain, model));
    const auto name = job.start.name + (arguments.onnx ? ".onnx" : ".h5");
    const auto& file = files.emplace_back(arguments.out.empty() ? job.cache_files().back()
                                                                : fs::path{arguments.out} / name);
    if (!world.is_root()) continue;
    problems.attempt([&] { require_writable(file); });
    if (!arguments.out.empty() && !arguments.force && is_present(file)) {
      problems.add(file.string() + " exists; give another --out, or replace it with --force");
    }
  }
  if (jobs.empty()) {
    problems.add("only models that list their layers can be trained, and this domain has none");
  } else if (!domain->splits.at("train")->labelled()) {
    problems.add("the train split has no labels to learn from");
  }
  world.agree(problems);

  WorkQueue queue{world, ProgressDisplay{}};
  Models models;
  for (const auto& trained : train_models(queue, jobs)) models.push_back(trained.back());
  if (!world.is_root()) return kExitDone;
  const auto& backend = choose_backend(arguments.device == "cuda" ? "torch" : "auto", models);
  const auto split = domain->splits.held_out();
  const auto& data = *domain->splits.at(split);
  Table table{"models", fmt::format("Trained on {} {} for {} epochs; {}", jobs.front().data.size(),
                                    data.space().traits().row, jobs.front().recipe.epochs,
                                    quality_title(*models.front(), data, split))};
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (!arguments.out.empty())
      (arguments.onnx ? write_onnx : write_keras_weights)(files[i], models[i]->graph);
    auto row = quality_of(backend, models[i], data);
    row.emplace(row.begin(), "model", models[i]->name);
    row.emplace_back("weights", files[i].string());
    table.add(row);
  }
  print_tables({&table, 1}, "text", domain->stand_ins.note);
  return kExitDone;
}

}  // namespace dxrun
