// Tests each further model against the first: on the seeds, on corrupted copies, and by search.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/machine.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"
#include "model/onnx/binding.hpp"
#include "search/constraints/box.hpp"
#include "search/fuzzing/mutator.hpp"
#include "study/analysis/suites.hpp"
#include "study/arms/requirements.hpp"
#include "study/criteria/controls.hpp"
#include "study/gate/limits.hpp"
#include "study/tables/checks.hpp"

namespace dxrun {
namespace {

constexpr const char* kUsualCorruptions = R"(list = [
  {name = "gaussian_blur", from = 3, to = 5, step = 2},
  {name = "noise", from = 4, to = 8, step = 4},
  {name = "rotate", from = 5, to = 15, step = 10},
  {name = "brightness", from = -40, to = 40, step = 80},
  {name = "jpeg", from = 50, to = 80, step = 30},
])";

struct Corruption {
  std::string name;
  Mutator::Apply apply;  // null for none
  double severity = 0;
};

using Agreements = std::vector<Agreement>;

Agreement agreement_at(const Reader& reader, const Trial& trial, std::uint32_t seed) {
  std::vector<Scores> scores;
  reader.scores(scores);
  const auto& reference = scores[0];
  const auto& candidate = scores[1];
  const float margin = trial.method.oracle->slack();
  const auto classes = classes_of(scores);
  const int ours = classes[0];
  const int theirs = classes[1];
  Agreement found{ours, theirs, trial.data->label(seed)};
  found.is_confident = ours != theirs;
  if (ours >= 0) found.is_flat = reference[ours] - std::ranges::min(reference) < margin;
  if (ours == theirs || ours < 0 || theirs < 0) return found;
  found.is_near_tie =
      reference[ours] - reference[theirs] < margin && candidate[theirs] - candidate[ours] < margin;
  found.is_confident = classes_differ(scores, margin).firm;
  return found;
}

// 8 grey levels, or a tenth of each feature's scale. Where that would move none, as in a table of
// flags, it is two whole steps, which another category takes.
Value small_changes(const InputSpace& space) {
  const double epsilon = space.traits().small_change / space.unit;
  return Box{space, epsilon}.allows_change() ? toml_table({{"name", "linf"}, {"epsilon", epsilon}})
                                             : toml_table({{"name", "l2"}, {"epsilon", 1.5}});
}

bool may_saturate(const Backend& backend, const Models& models) {
  const auto flags = proc_entry("cpuinfo", "flags");
  return &backend == &onnxruntime_backend() && flags.find("avx2") != std::string::npos &&
         flags.find("vnni") == std::string::npos &&
         std::ranges::any_of(
             models, [](const auto& one) { return one->binding && one->binding->quantises; });
}

class Gate final : public Study {
 public:
  explicit Gate(Options& options) : limits_{options.table("limits")} {
    constexpr std::size_t kMostCorruptions = 1000;
    options.supply("corruptions", *parse_toml(kUsualCorruptions, "").find("list"));
    for (auto* table : options.tables("corruptions")) {
      const auto mutator = mutators().make(*table, {}, {}, Mode::kSound);
      if (!mutator) continue;
      const auto name = plug_in_name(table->resolved());
      for (const double severity : mutator->parameters)
        corruptions_.push_back({fmt::format("{} {:g}", name, severity), mutator->apply, severity});
    }
    if (corruptions_.size() > kMostCorruptions)
      options.reject("corruptions", "make more than 1,000 conditions");
  }

  // The margin is ln 3: a model is sure where it holds its class three times as likely as the
  // other.
  Value defaults(const Domain& domain) const override {
    auto oracle = toml_table({{"name", "disagree"}});
    if (domain.output().has_classes()) oracle.put("margin", Value{1.1});
    const std::int64_t passes = domain.space.kind == InputKind::kTable ? 300 : 60;
    return toml_table({{"generator", toml_table({{"name", "auto"}, {"passes", passes}}).data},
                       {"constraint", small_changes(domain.space).data},
                       {"round_size", 1024},
                       {"oracle", oracle.data},
                       {"guide", toml_table({{"name", "none"}}).data},
                       {"measure", Value::Array{}}});
  }
  const Backend* preferred_backend() const override { return &onnxruntime_backend(); }
  Workload workload(const Experiment& experiment) const override {
    return {.searches = static_cast<double>(experiment.arms.front().models.size()) - 1};
  }

  void prepare(Experiment& experiment, Options& options) const override {
    require_classes(experiment, options);
    if (experiment.arms.size() > 1 || experiment.repetitions > 1)
      options.reject("name", "runs one arm once; for narrower intervals, raise seeds.count");
    require_of_arms(experiment, options, "models", "a reference and one or more candidates",
                    [](const Arm& arm) { return arm.models.size() > 1; });
    require_of_arms(experiment, options, "oracle.name", "the oracle \"disagree\", for all classes",
                    [](const Arm& arm) {
                      return arm.setting("oracle.name") == "disagree" && arm.method.oracle &&
                             !arm.method.oracle->chosen_class();
                    });
    require_of_arms(experiment, options, "generator.name",
                    "\"auto\" where there are several candidates", [](const Arm& arm) {
                      return arm.models.size() <= 2 || arm.setting("generator.name") == "auto";
                    });
    require_of_arms(experiment, options, "generator.name", "a generator that searches",
                    [](const Arm& arm) {
                      return !arm.method.generator || arm.method.generator->traits.changes_seeds;
                    });
    require_of_arms(experiment, options, "seeds.only_right", "every seed to be searched",
                    [](const Arm& arm) { return !arm.method.only_right_seeds; });
    require_of_arms(experiment, options, "budget",
                    "every seed to be searched, so no limit but passes_per_seed",
                    [](const Arm& arm) {
                      return arm.budget.findings == kUnlimited && !arm.budget.coverage &&
                             arm.setting("budget.passes") == "none";
                    });
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    const auto& arm = experiment.arms.front();
    const auto& space = experiment.domain->space;
    const auto models = experiment.models_of(arm);
    std::vector<Trial> trials;
    for (const auto& candidate : std::span{models}.subspan(1))
      trials.push_back(experiment.trial(arm, 0, {models.front(), candidate}));
    const auto results = context.engine.run(std::move(trials));
    const auto found = analyse(context, results, [&](const auto& result, FindingStream& findings) {
      return on_findings(context.engine, result.trial, findings);
    });

    std::vector<Corruption> inputs{{"clean"}};
    if (space.kind == InputKind::kImage)
      inputs.insert(inputs.end(), corruptions_.begin(), corruptions_.end());
    std::vector<Condition> conditions;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto& trial = results[i].trial;
      const auto clean = conditions.size();
      std::ranges::move(compare_under(context, trial, inputs), std::back_inserter(conditions));
      auto searched = conditions[clean].inputs;
      for (const auto& [place, agreement] : found[i]) searched[place] = agreement;
      conditions.push_back(
          {trial.models.back()->name, "search", Condition::Kind::kSearch, searched});
    }
    auto tables =
        gate_tables(conditions, limits_, *models.front(), space, arm.method.oracle->slack());
    tables.front().notes.emplace_back(
        space.kind != InputKind::kImage
            ? fmt::format("Corruptions are for images, so a {} has none.", space.traits().name)
            : "The number behind a corruption is its severity: a blur's window in "
              "pixels, grey levels of noise or brightness, degrees, or JPEG's quality.");
    if (may_saturate(context.backend(), models) && overall_verdict(checks_in(tables)) == "fail") {
      tables.front().notes.emplace_back(
          "This CPU has no VNNI, so ONNX Runtime's int8 kernels can overflow where activations are "
          "unsigned and weights signed. The verdict holds for such CPUs. To avoid that, quantise "
          "with signed activations, or with reduce_range.");
    }
    return tables;
  }

 private:
  struct Found {
    std::size_t place = 0;  // among the seeds
    Agreement agreement;
  };

  // Each seed's first confirmed finding.
  static std::vector<Found> on_findings(Engine& engine, const Trial& trial, FindingStream& stream) {
    std::map<std::uint32_t, std::size_t> open;
    for (const auto seed : *trial.seeds) open.emplace(seed, open.size());
    auto& evaluator = engine.batchers().batcher(trial.models).evaluator();
    std::vector<Found> found;
    std::vector<Encoded> batch;
    const auto flush = [&] {
      const auto own = std::span{found}.last(batch.size());
      evaluate_all(
          evaluator, trial.models, batch.size(),
          [&](std::size_t i, std::span<float> input) {
            trial.method.space.decode(batch[i], input);
          },
          [&](std::size_t i, const Reader& reader) {
            own[i].agreement = agreement_at(reader, trial, (*trial.seeds)[own[i].place]);
          });
      batch.clear();
    };
    while (auto* finding = stream.next()) {
      if (!finding->confirmed || !open.contains(finding->seed)) continue;
      found.push_back({open.extract(finding->seed).mapped()});
      batch.push_back(std::move(finding->input));
      if (batch.size() == evaluator.slots()) flush();
    }
    flush();
    return found;
  }

  static std::vector<Condition> compare_under(StudyContext& context, const Trial& trial,
                                              std::span<const Corruption> corruptions) {
    constexpr std::size_t kSeedsPerJob = 128;
    const auto& space = trial.method.space;
    const std::span seeds{*trial.seeds};
    const auto parts = (seeds.size() + kSeedsPerJob - 1) / kSeedsPerJob;
    const auto compare = [&](const Job& job, JobInput& root) {
      const auto& corruption = corruptions[job.index / parts];
      const auto rest = seeds.subspan(job.index % parts * kSeedsPerJob);
      Agreements agreements;
      evaluate_all(
          context.engine.batchers().batcher(trial.models).evaluator(), trial.models,
          std::min(rest.size(), kSeedsPerJob),
          [&](std::size_t i, std::span<float> input) {
            auto encoded = trial.data->encoded(rest[i]);
            if (corruption.apply) {
              encoded = corruption.apply(encoded, space.shape, corruption.severity,
                                         trial.rng.stream(corruption.name).stream(rest[i]));
            }
            space.decode(encoded, input);
          },
          [&](std::size_t i, const Reader& reader) {
            if (reader.slot == 0) root.serve();
            agreements.push_back(agreement_at(reader, trial, rest[i]));
          });
      return agreements;
    };
    const auto done = context.queue.map<Agreements>(
        "comparing " + trial.models.back()->name, equal_jobs(parts * corruptions.size()), compare);
    std::vector<Condition> conditions;
    for (std::size_t job = 0; job < done.size(); ++job) {
      if (job % parts == 0) {
        conditions.push_back({trial.models.back()->name, corruptions[job / parts].name,
                              job == 0 ? Condition::Kind::kClean : Condition::Kind::kCorrupted});
      }
      std::ranges::copy(done[job], std::back_inserter(conditions.back().inputs));
    }
    return conditions;
  }

  GateLimits limits_;
  std::vector<Corruption> corruptions_;
};

}  // namespace

std::unique_ptr<Study> make_gate(Options& options) { return std::make_unique<Gate>(options); }

}  // namespace dxrun
