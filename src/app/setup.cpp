#include "app/setup.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "app/terminal/wrap.hpp"
#include "base/error.hpp"
#include "experiment/domain/output_kind.hpp"
#include "experiment/preflight.hpp"
#include "study/registry.hpp"

namespace dxrun {
namespace {

void check_data_folders(Problems& problems) {
  for (const auto& folder : data_folders()) {
    if (!is_present(folder))
      problems.add("DXRUN_DATA names {}, which does not exist", folder.string());
  }
}

void require_published_weights(const Models& models, Problems& problems) {
  const Catalogue catalogue;
  for (const auto& collection : catalogue.collections()) {
    for (const auto& file : collection.files) {
      for (const auto& model : models) {
        if (!("/" + model->file).ends_with("/" + file.path) || model->sha256.empty() ||
            model->sha256 == file.sha256)
          continue;
        problems.add(
            "--strict refuses {}, whose SHA-256 is {} and not the published {}; remove it, and run "
            "`dxrun fetch {}`",
            model->file, model->sha256, file.sha256, collection.name);
      }
    }
  }
}

void print_stand_in_note(const Communicator& world, const Domain& domain) {
  if (world.is_root() && !domain.stand_ins.note.empty()) print_note(stderr, domain.stand_ins.note);
}

}  // namespace

Setup set_up(const Communicator& world, const Arguments& arguments) {
  Problems problems;
  if (arguments.force) reserve_for_output(arguments.out);
  auto experiment = load_experiment(arguments.subject, arguments.settings, studies(), problems);
  return set_up(world, arguments, std::move(experiment), "", problems);
}

Setup set_up(const Communicator& world, const Arguments& arguments, Experiment loaded,
             const std::string& source, Problems& problems) {
  Setup setup{std::move(loaded)};
  auto& experiment = setup.experiment;
  check_data_folders(problems);
  std::string backend = "auto";
  problems.attempt([&] { backend = use_device(arguments, world.local_rank()); });
  if (experiment.domain) {
    if (arguments.strict && !experiment.domain->stand_ins.note.empty()) {
      problems.add("--strict refuses " + experiment.domain->stand_ins.note);
    }
    problems.attempt([&] {
      const auto& models = experiment.domain->models;
      if (arguments.strict) require_published_weights(models, problems);
      const auto* preferred = experiment.study ? experiment.study->preferred_backend() : nullptr;
      if (backend == "auto" && preferred != nullptr && preferred->obstacle_among(models).empty())
        backend = preferred->name();
      setup.backend = &choose_backend(backend, models);
      if (problems.empty()) setup.backend->require_runnable(models);
      // A stored search is measured as it was made.
      if (problems.empty() && source.empty() && world.is_root()) {
        const auto& seeds = *experiment.domain->splits.at(experiment.arms.front().seeds.split);
        for (const auto& model : models) require_true_logits(*model, seeds);
      }
      if (experiment.batch_size)
        setup.backend = &setup.backend->with_batch_size(*experiment.batch_size);
      if (problems.empty()) setup.identity = experiment.identity(*setup.backend);
    });
  }
  if (problems.empty() && !source.empty()) setup.identity.add("source", source);
  setup.output = !arguments.out.empty() ? arguments.out
                                        : fmt::format("results/{}-{}.h5", experiment.name,
                                                      setup.identity.hex().substr(0, 8));
  if (world.is_root()) problems.attempt([&] { require_writable(setup.output); });
  const Identity roots{world.broadcast(setup.identity.text)};
  if (problems.empty() && !roots.text.empty() && roots.text != setup.identity.text) {
    problems.add("what this rank sees differs from rank 0's in: " +
                 roots.differences(setup.identity));
  }
  world.agree(problems);

  print_stand_in_note(world, *experiment.domain);
  std::ranges::move(take_warnings(), std::back_inserter(experiment.notes));
  for (const auto& note : experiment.notes) {
    if (world.is_root()) print_note(stderr, note);
  }
  return setup;
}

Table print_preflight(const Communicator& world, const Experiment& experiment,
                      BatcherCache& batchers, bool quiet) {
  if (!world.is_root() || experiment.study->voters()) return {};
  auto table = preflight(experiment, batchers);
  if (!quiet && !table.title.empty()) print_note(stderr, table.title);
  for (const auto& warning : table.notes) print_note(stderr, warning);
  return table;
}

std::string use_device(const Arguments& arguments, int local_rank) {
  if (arguments.device != "cuda") return arguments.backend;
  if (arguments.backend != "auto" && arguments.backend != "torch")
    throw InputError{"--device cuda needs the torch back end, not " + arguments.backend};
  use_cuda(local_rank);
  return "torch";
}

std::unique_ptr<Domain> set_up_domain(const Communicator& world, const Arguments& arguments,
                                      bool for_training) {
  Problems problems;
  auto domain = load_domain(arguments.subject, arguments.settings, studies(), problems);
  check_data_folders(problems);
  problems.attempt([&] { use_device(arguments, world.local_rank()); });
  if (domain && !domain->splits.names().empty()) {
    domain->splits.load(domain->splits.held_out(), problems);
    if (for_training) domain->splits.load("train", problems);
    if (problems.empty())
      problems.attempt([&] { std::ranges::for_each(domain->notes_on_cut_texts(), warn); });
  }
  world.agree(problems);
  print_stand_in_note(world, *domain);
  if (!world.is_root()) take_warnings();  // rank 0 has read the same files
  return domain;
}

}  // namespace dxrun
