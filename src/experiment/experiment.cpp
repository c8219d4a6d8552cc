#include "experiment/experiment.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/build.hpp"
#include "base/ranges.hpp"
#include "config/arms.hpp"
#include "config/toml.hpp"
#include "experiment/domain/domain.hpp"
#include "experiment/places.hpp"
#include "experiment/preflight.hpp"
#include "experiment/study.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kMostTrials = 1'000'000;
constexpr double kLargestBatch = 4096;

std::vector<Entry> parse_settings(const std::vector<std::string>& texts, Problems& problems) {
  std::vector<Entry> settings;
  for (const auto& text : texts) problems.attempt([&] { settings.push_back(parse_setting(text)); });
  return settings;
}

// Puts the domain's own table in place of its name, so that settings can reach into it.
void inline_domain(Value& document, std::vector<Entry>& settings, Problems& problems) {
  for (const auto& [key, value] : settings) {
    if (key == "domain") document.put(key, value);
  }
  std::erase_if(settings, [](const Entry& setting) { return setting.key == "domain"; });
  auto* domain = document.find("domain");
  if (domain == nullptr) {
    problems.add(document.where.text() + ": domain: is required, as in domain = \"mnist\"");
  } else if (domain->as<std::string>() != nullptr) {
    problems.attempt([&] { *domain = read_domain_table(*domain); });
  } else if (!domain->is_table()) {
    problems.add(domain->where.text() + ": domain: must be a name, a path or a table");
  }
  if (domain != nullptr) problems.attempt([&] { choose_split_files(*domain); });
}

// The domain is read before any oracle, and all arms share its columns. The oracles report the
// mistakes in their own tables.
std::vector<std::string> protected_by_any_arm(const Grid& grid) {
  std::vector<std::string> names;
  for (const auto& [arm, document] : grid.arms) {
    const auto* own = document.find("oracle");
    const auto* table = own != nullptr ? own : document.find_path("domain.oracle");
    if (table == nullptr || !table->is_table()) continue;
    Problems ignored;
    Options oracle{*table, "", ignored};
    if (oracle.text("name", "", "") != "fairness") continue;
    std::ranges::move(oracle.texts("protected", {}, ""), std::back_inserter(names));
  }
  return names;
}

std::unique_ptr<Domain> read_checked_domain(Options& options, const Studies& studies,
                                            const std::vector<std::string>& protected_names = {}) {
  auto domain = std::make_unique<Domain>(read_domain(options, protected_names));
  check_defaults(domain->defaults, studies, options.problems());
  options.finish();
  return domain;
}

// Without a usable domain the rest of the file is still checked, against a blank one.
Value read_shared_domain(const Grid& grid, const Studies& studies, Experiment& experiment,
                         Problems& problems) {
  const auto* table = grid.arms.front().document.find("domain");
  const bool usable = table != nullptr && table->is_table();
  Problems ignored;
  Options options{usable ? *table : parse_toml("input = {height = 8192, width = 8192}", ""),
                  "domain", usable ? problems : ignored};
  experiment.domain = read_checked_domain(options, studies, protected_by_any_arm(grid));
  for (const auto& question : experiment.domain->open_questions) problems.add(question);
  return options.resolved();
}

// What files of feature and class names have put into it.
std::string describe(const InputSpace& space) {
  auto text = space.classes ? join(*space.classes, "\n") : "";
  for (const auto& feature : space.channel_rules()) {
    text += fmt::format("\n{} {} {} {} {} {}", feature.name, feature.low, feature.high,
                        feature.integer, static_cast<int>(feature.change), feature.scale);
    if (feature.one_hot >= 0) text += fmt::format(" {}", feature.one_hot);
    if (feature.is_plain() && !feature.optional) continue;
    text += fmt::format(" {} {} {} {}", feature.optional, static_cast<int>(feature.kind),
                        feature.has_gaps, feature.origin);
    for (const auto& [held, value] : feature.levels())
      text += fmt::format(" {}={:?}", held, to_text(value));
  }
  return text;
}

// A plug-in's options are filled in too, unless the arm names another.
Value with_defaults(Value arm, const Value& defaults) {
  for (const auto& [key, usual] : defaults.entries()) {
    auto* own = arm.find(key);
    if (own == nullptr) {
      arm.put(key, usual);
    } else if (own->is_table()) {
      const auto* name = own->find("name");
      const auto* usual_name = usual.find("name");
      if (name == nullptr || (usual_name != nullptr && same_value(*name, *usual_name)))
        *own = with_defaults(*own, usual);
    }
  }
  return arm;
}

void read_experiment(Value document, std::vector<Entry> settings, const Studies& studies,
                     Experiment& experiment, Problems& problems) {
  inline_domain(document, settings, problems);
  auto grid =
      expand_arms(std::move(document), settings,
                  {"domain", "study", "repetitions", "keep_inputs", "batch_size"}, problems);
  const auto domain = read_shared_domain(grid, studies, experiment, problems);

  Options shared{grid.arms.front().document, "", problems};
  experiment.repetitions =
      static_cast<int>(shared.integer("repetitions", 1, {1, 1e5}, "runs of each arm"));
  if (grid.arms.size() * experiment.repetitions > kMostTrials) {
    shared.reject("repetitions", "makes more than {} trials", kMostTrials);
  }
  experiment.keep_inputs = shared.flag("keep_inputs", true, "store the findings' inputs");
  if (shared.given("batch_size")) {
    experiment.batch_size = shared.integer_or("auto", "batch_size", {}, {1, kLargestBatch},
                                              "searches that the torch back end runs at once");
  }
  auto& study = shared.table("study");
  experiment.study = studies.make(study, "differences", experiment.domain->defaults);
  experiment.published = Published{study, *experiment.domain};
  study.finish();

  CriterionPool pool;
  const auto defaults = experiment.study ? experiment.study->defaults(*experiment.domain) : Value{};
  for (auto& [name, settings_of_arm] : grid.arms) {
    Options root{with_defaults(settings_of_arm, defaults), "", problems};
    for (const auto* key :
         {"domain", "repetitions", "keep_inputs", "batch_size", "study", "vary", "arms"})
      root.raw(key);
    root.resolve("domain", domain.data);
    root.resolve("repetitions", experiment.repetitions);
    root.resolve("keep_inputs", experiment.keep_inputs);
    root.resolve("study", study.resolved().data);
    auto& arm = experiment.arms.emplace_back(read_arm(
        root, *experiment.domain, experiment.study ? experiment.study->voters() : std::nullopt,
        pool, experiment.notes));
    experiment.validities.read(root, *experiment.domain, arm.method);
    root.finish();
    arm.name = name;
    arm.settings = settings_of_arm = root.resolved();
    arm.settings.erase("domain");
    std::ranges::move(idle_options(root, arm, experiment), std::back_inserter(experiment.notes));
  }
  if (experiment.study && experiment.domain->output().kind != OutputKind::kUnknown)
    experiment.study->prepare(experiment, study);
  if (!problems.empty()) return;
  std::ranges::move(idle_guides(experiment), std::back_inserter(experiment.notes));

  for (const auto& [model, images] : experiment.study->workload(experiment).training) {
    if (!experiment.domain->is_trainable(model))
      study.reject("name", "trains {}, which needs a list of layers",
                   experiment.domain->models[model]->name);
  }
  auto folded = fold_arms(grid);
  experiment.resolved = to_toml(folded);
  experiment.portable = to_toml(without_folders(std::move(folded)));
  for (auto& arm : experiment.arms) {
    for (const auto& path : grid.varied) {
      const auto* value = arm.settings.find_path(path);
      if (value == nullptr) continue;
      if (path != "seeds") {
        arm.varied.emplace_back(path, to_cell(*value));
        continue;
      }
      // A column of that name holds the number of seeds searched.
      for (const auto& [key, part] : value->entries())
        arm.varied.emplace_back("seeds." + key, to_cell(part));
    }
  }
  if (std::ranges::count(experiment.notes, kIdleProfile) < std::ssize(experiment.arms))
    std::erase(experiment.notes, kIdleProfile);
  std::ranges::sort(experiment.notes);
  experiment.notes.erase(std::ranges::unique(experiment.notes).begin(), experiment.notes.end());
}

}  // namespace

Experiment load_experiment(const fs::path& file, const std::vector<std::string>& settings,
                           const Studies& studies, Problems& problems) {
  Experiment experiment{.name = file.stem()};
  auto entries = parse_settings(settings, problems);
  problems.attempt([&] {
    read_experiment(read_toml(find_experiment(file)), std::move(entries), studies, experiment,
                    problems);
  });
  return experiment;
}

Experiment load_experiment(const std::string& name, Value document,
                           const std::vector<std::string>& settings, const Studies& studies,
                           Problems& problems) {
  Experiment experiment{.name = name};
  auto entries = parse_settings(settings, problems);
  problems.attempt([&] {
    read_experiment(std::move(document), std::move(entries), studies, experiment, problems);
  });
  return experiment;
}

std::unique_ptr<Domain> load_domain(const std::string& name,
                                    const std::vector<std::string>& settings,
                                    const Studies& studies, Problems& problems) {
  std::unique_ptr<Domain> domain;
  problems.attempt([&] {
    auto table = read_domain_table(Value{name, {"command line"}});
    auto entries = parse_settings(settings, problems);
    if (table.find("domain") == nullptr) {
      choose_split_files(table);
    } else {
      // The file is an experiment, whose keys may be set with or without their first part.
      inline_domain(table, entries, problems);
      table = Value{*table.find("domain")};
      if (!table.is_table()) return;
      for (auto& entry : entries) {
        if (entry.key.starts_with("domain.")) entry.key.erase(0, entry.key.find('.') + 1);
      }
    }
    for (const auto& [key, value] : entries) table.put_path(key, value);
    Options options{table, "", problems};
    domain = read_checked_domain(options, studies);
  });
  return domain;
}

Models Experiment::models_of(const Arm& arm) const {
  return to_vector(arm.models, [&](std::size_t index) { return domain->models[index]; });
}

Trial Experiment::trial(const Arm& arm, int repetition) const {
  return trial(arm, repetition, models_of(arm));
}

Trial Experiment::trial(const Arm& arm, int repetition, const Models& models) const {
  Trial trial{.arm = arm.name,
              .repetition = repetition,
              .varied = arm.varied,
              .method = arm.method,
              .models = models,
              .split = arm.seeds.split,
              .data = domain->splits.at(arm.seeds.split),
              .measuring = {arm.measures},
              .round_size = arm.round_size,
              .budget = arm.budget,
              .rng = arm.rng(repetition)};
  trial.method.keeps_inputs = keep_inputs || !arm.measures.empty() || study->reads_inputs();
  trial.seeds = std::make_shared<const std::vector<std::uint32_t>>(
      arm.seeds.rows(trial.data->size(), trial.rng));
  return trial;
}

std::vector<Trial> Experiment::trials() const {
  std::vector<Trial> all;
  for (const auto& arm : arms) {
    for (int repetition = 0; repetition < repetitions; ++repetition) {
      auto next = trial(arm, repetition);
      if (&arm != arms.data() && *all[repetition].seeds == *next.seeds)
        next.seeds = all[repetition].seeds;
      all.push_back(std::move(next));
    }
  }
  return all;
}

Identity Experiment::identity(const Backend& backend) const {
  auto training = training_identity(*domain);
  for (const auto& trained : study->workload(*this).training)
    training += backend.training_identity(domain->models[trained.model]->graph);
  return Identity{}
      .add("experiment", portable + published.content())
      .add("data", domain->splits.hash() + describe(domain->space) + study->content_hash())
      .add("models", domain->models_hash())
      .add("back end", backend.identity())
      .add("instruction set", training)
      .add("build", build().source_hash);
}

}  // namespace dxrun
