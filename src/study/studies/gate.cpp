// Tests each further model against the first: on all inputs, on corrupted copies, and by search.
#include <algorithm>

#include "config/toml.hpp"
#include "search/constraints/box.hpp"
#include "study/arms/requirements.hpp"
#include "study/criteria/controls.hpp"
#include "study/gate/answer.hpp"
#include "study/gate/gate_tables.hpp"

namespace dxrun {
namespace {

constexpr const char* kUsualCorruptions = R"([
  {name = "gaussian_blur", from = 3, to = 5, step = 2},
  {name = "noise", from = 4, to = 8, step = 4},
  {name = "rotate", from = 5, to = 15, step = 10},
  {name = "brightness", from = -40, to = 40, step = 80},
  {name = "jpeg", from = 50, to = 80, step = 30},
  {name = "typo"}, {name = "case"}, {name = "punctuation"},
])";

// 8 grey levels, or a tenth of each feature's scale. Where that would move none, as in a table of
// flags, it is two whole steps, which another category takes.
Value small_changes(const InputSpace& space) {
  if (space.is_text()) return toml_table({{"name", "words"}});
  const double epsilon = space.traits().small_change / space.unit;
  return Box{space, epsilon}.allows_change() ? toml_table({{"name", "linf"}, {"epsilon", epsilon}})
                                             : toml_table({{"name", "l2"}, {"epsilon", 1.5}});
}

class Gate final : public Study {
 public:
  explicit Gate(Options& options)
      : limits_{options.table("limits")}, corruptions_{options, "corruptions", kUsualCorruptions} {}

  // The margin is ln 3: a model is sure where it holds its class three times as likely as the
  // other. Two unrelated embeddings lie 1.4 deviations apart, and rounding moves one by up to 0.2.
  Value defaults(const Domain& domain) const override {
    auto oracle = toml_table({{"name", "disagree"}});
    if (domain.output().is_discrete()) oracle.put("margin", Value{1.1});
    if (domain.output().kind == OutputKind::kEmbedding) oracle.put("threshold", Value{"50%"});
    const auto kind = domain.space.kind;
    const std::int64_t passes =
        kind == InputKind::kTable ? 300 : (kind == InputKind::kTensor ? 60 : 30);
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
    limits_.require_fit(experiment.domain->output(), options);
    corruptions_.require_fit(experiment.domain->space, options);
    if (experiment.arms.size() > 1 || experiment.repetitions > 1)
      options.reject("name", "runs one arm once; for narrower intervals, give more inputs");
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
    const auto models = experiment.models_of(arm);
    const auto limits = limits_.for_output(experiment.domain->output());
    const auto corruptions = corruptions_.of(experiment.domain->space.kind);
    std::vector<Assessment> candidates;
    std::vector<std::string> answer;
    for (const auto& candidate : std::span{models}.subspan(1)) {
      candidates.push_back(assess(context, experiment.trial(arm, 0, {models.front(), candidate}),
                                  corruptions, limits));
      std::ranges::move(gate_answer(candidates.back(), limits, context.backend()),
                        std::back_inserter(answer));
    }
    auto tables = gate_tables(candidates, experiment.keep_inputs);
    tables.push_back(answer_table(answer));
    return tables;
  }

 private:
  GateLimits limits_;
  CorruptionList corruptions_;
};

}  // namespace

std::unique_ptr<Study> make_gate(Options& options) { return std::make_unique<Gate>(options); }

}  // namespace dxrun
