#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "config/python_class.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/replication/claims.hpp"
#include "study/training/transfer.hpp"

namespace dxrun {
namespace {

// The study's tables, from what came of its starts.
struct Summary {
  const RetrainSettings& settings;
  const Experiment& experiment;
  std::vector<RetrainStart> starts;
  const std::vector<Arm>& arms = experiment.arms;
  bool fell_short = std::ranges::any_of(starts, &RetrainStart::fell_short);

  // Over the repetitions of one kind of start.
  Sample sample(const std::string& kind, const auto& of) const {
    Sample values;
    for (const auto& start : starts) {
      if (start.name == kind) values.push_back(static_cast<double>(of(start)));
    }
    return values;
  }

  Sample accuracies(const std::string& kind, std::size_t source, std::size_t model,
                    std::size_t epoch, bool fresh) const {
    return sample(kind, [&](const RetrainStart& start) {
      return start.scores[source][model][(2 * epoch) + (fresh ? 1 : 0)];
    });
  }

  Table accuracy_table() const {
    Table table{"retraining", "Accuracy in percent by epoch of further training"};
    Row label;
    for (const auto& kind : settings.starts) {
      for (std::size_t model = 0; model < starts.front().models.size(); ++model) {
        for (std::size_t source = 0; source <= arms.size(); ++source) {
          for (std::size_t epoch = 0; epoch <= settings.recipe.epochs; ++epoch) {
            label = {{"start", kind},
                     {"model", starts.front().models[model]->name},
                     {"added", source_name(arms, source)},
                     {"epoch", epoch}};
            const auto unseen = accuracies(kind, source, model, epoch, false);
            table.add(label +
                      mean_and_range("fresh", accuracies(kind, source, model, epoch, true)) +
                      (source < arms.size() ? compared_columns(arms[source], "accuracy", unseen,
                                                               comparable(kind) && epoch > 0)
                                            : mean_and_range("accuracy", unseen)));
          }
        }
      }
    }
    table.notes = {
        "accuracy is on images that were never seeds; fresh is on findings from other seeds, "
        "against their seeds' labels."};
    if (fell_short) {
      table.notes.emplace_back(
          "Some reduced models fell short of the published start within study.epochs, so nothing "
          "is comparable.");
    }
    table.hints = {{"x", "epoch"}, {"y", "accuracy\nfresh"}, {"panels", "start\nmodel"}};
    finish_table(table, experiment, label, "accuracy");
    return table;
  }

  Table inputs_table() const {
    Table table{"added_inputs", "Inputs added to the training set"};
    Row label;
    for (const auto& kind : settings.starts) {
      for (std::size_t arm = 0; arm < arms.size(); ++arm) {
        label = {{"start", kind}, {"added", arms[arm].name}};
        const auto added = sample(kind, [&](const auto& one) { return one.added[arm]->size(); });
        const auto wrong = sample(kind, [&](const auto& one) { return one.votes_wrong[arm]; });
        const auto fresh = sample(kind, [](const auto& one) { return one.fresh->size(); });
        const auto unseen = sample(kind, [](const auto& one) { return one.unseen->size(); });
        table.add(label + mean_and_range("inputs", added) + mean_and_range("votes_wrong", wrong) +
                  Row{{"fresh_findings", mean(fresh)}, {"scored_on", mean(unseen)}});
      }
    }
    table.notes = {
        "DeepXplore's inputs are labelled by the models' vote, the earliest model breaking ties; "
        "others by their seeds.",
        "votes_wrong: percent of votes that differ from the seed's true label."};
    if (!settings.keep.empty())
      table.notes.emplace_back(
          "The retrained models are in study.keep, each set with a domain.toml.");
    finish_table(table, experiment, label, "");
    return table;
  }

  bool comparable(const std::string& kind) const { return kind == "reduced" && !fell_short; }

  // The published accuracy after the last epoch, mean of the models.
  double published_end(const Claims& claims, std::size_t source) const {
    if (source == arms.size()) return kNoValue;
    return mean(sample_over(starts.front().models, [&](const auto& model) {
      return claims.published(arms[source], "accuracy",
                              {{"model", model->name}, {"epoch", settings.recipe.epochs}});
    }));
  }

  // The arms whose inputs are tested against the others': the user's own, or else DeepXplore's, or
  // else the first.
  bool is_tested(std::size_t arm) const {
    const auto is_own = [](const Arm& one) {
      return contains(std::array{"python", "imported"}, one.setting("generator.name"));
    };
    if (std::ranges::any_of(arms, is_own)) return is_own(arms[arm]);
    return std::ranges::any_of(arms, is_deepxplore) ? is_deepxplore(arms[arm]) : arm == 0;
  }

  Claims claims() const {
    Claims claims{experiment.published};
    for (const auto& kind : settings.starts) {
      const auto gain = [&](std::size_t ours, std::size_t baseline, bool fresh) {
        const auto last = settings.recipe.epochs;
        std::vector<Sample> by_model;
        for (std::size_t model = 0; model < starts.front().models.size(); ++model) {
          by_model.push_back(differences(accuracies(kind, ours, model, last, fresh),
                                         accuracies(kind, baseline, model, last, fresh)));
        }
        return mean_by_repetition(by_model);
      };
      for (std::size_t ours = 0; ours < arms.size(); ++ours) {
        if (!is_tested(ours)) continue;
        const auto subject = fmt::format("{}, {} models", arms[ours].name, kind);
        // Without a paper's figure to reach, the claim is that there is any gain.
        const auto least = experiment.published.value(arms[ours], "least_gain");
        const auto amount = least ? fmt::format("more than {}%", *least) : "accuracy";
        for (std::size_t baseline = 0; baseline <= arms.size(); ++baseline) {
          if (baseline < arms.size() && is_tested(baseline)) continue;
          claims.add(arms[ours],
                     {.text = fmt::format("retraining gains {} over adding {}", amount,
                                          source_name(arms, baseline)),
                      .subject = subject,
                      .effect = "points of accuracy gained",
                      .effects = gain(ours, baseline, false),
                      .needs = least.value_or(0),
                      .published = published_end(claims, ours) - published_end(claims, baseline),
                      .comparable = !least || comparable(kind)});
        }
        claims.add(arms[ours], {.text = "retraining helps on fresh findings",
                                .subject = subject,
                                .effect = "points gained over adding nothing",
                                .effects = gain(ours, arms.size(), true)});
      }
    }
    return claims;
  }
};

class Retrain final : public Study {
 public:
  explicit Retrain(Options& options) {
    settings_.fresh_seeds =
        options.integer("fresh_seeds", 500, kAtLeastOne, "seeds of the findings to score on");
    settings_.fresh_arm =
        options.text("fresh_arm", "", "the arm that searches them; empty for the first");
    if (options.has("train")) {
      read_trainer(options);
      return;
    }
    options.raw("train", "a Python class that trains in dxrun's place, as {file = ...}");
    settings_.recipe = read_recipe(options, {.epochs = kUsualEpochs});
    settings_.transfer = options.flag(
        "transfer", false, "also test each model on every arm's findings, and search it anew");
    settings_.starts = options.texts(
        "starts", {"given"}, R"("given" models, and ones "reduced" to the published accuracy)");
    const std::set kinds(settings_.starts.begin(), settings_.starts.end());
    if (kinds.empty() || kinds.count("given") + kinds.count("reduced") != settings_.starts.size())
      options.reject("starts", R"(must list "given", "reduced" or both)");
    if (const auto keep = options.text("keep", "", "a folder for the retrained models");
        !keep.empty()) {
      settings_.keep = fs::absolute(options.where("keep").folder() / keep);
      options.resolve("keep", settings_.keep.string());
    }
  }

  void prepare(Experiment& experiment, Options& options) const override {
    require_labels(experiment, options);
    takes_only_numbers(experiment.domain->space, options);

    experiment.domain->splits.load("train", options.problems());
    const auto& first = experiment.arms.front();
    require_of_arms(experiment, options, "models", "the same models in all arms",
                    [&](const Arm& arm) { return arm.models == first.models; });
    require_of_arms(experiment, options, "seeds.split",
                    "one split for all arms, and not the training split", [&](const Arm& arm) {
                      return arm.seeds.split == first.seeds.split && arm.seeds.split != "train";
                    });
    require_of_arms(experiment, options, "seeds.count",
                    "images left over beside the seeds and study.fresh_seeds", [&](const Arm& arm) {
                      const auto data =
                          experiment.domain->splits.load(arm.seeds.split, options.problems());
                      return !data || arm.seeds.count + settings_.fresh_seeds < data->size();
                    });
    if (!settings_.fresh_arm.empty() && !contains(experiment.arms, settings_.fresh_arm, &Arm::name))
      options.reject("fresh_arm", "no arm has that name");
    for (const auto& model : experiment.models_of(first)) {
      if (!contains(settings_.starts, "reduced") ||
          experiment.published.value(first, "start", {{"model", model->name}}))
        continue;
      options.reject("starts", "study.published gives no starting accuracy for " + model->name);
    }
    if (!settings_.keep.empty()) {
      options.problems().attempt([&] { require_writable(settings_.keep / "domain.toml"); },
                                 options.prefix("keep"));
    }
  }

  Workload workload(const Experiment& experiment) const override {
    const auto starts = static_cast<double>(settings_.starts.size());
    const auto& first = experiment.arms.front();
    const auto epochs = (experiment.arms.size() + 1) * settings_.recipe.epochs + 1;
    Workload work{.searches = 2 * starts};  // the fresh findings cost about as much again
    if (settings_.transfer)
      work.searches += starts * static_cast<double>(experiment.arms.size() + 2);
    if (settings_.trainer) return work;
    for (const std::size_t model : first.models) {
      work.training.push_back(
          {model, starts * static_cast<double>(experiment.repetitions * epochs *
                                               experiment.domain->splits.at("train")->size())});
    }
    return work;
  }

  std::vector<Table> run(StudyContext& context) const override {
    const Summary summary{settings_, context.experiment, retrain(settings_, context)};
    auto claims = summary.claims();
    std::vector tables{summary.accuracy_table(), summary.inputs_table()};
    if (settings_.transfer) tables.push_back(transfer_table(context, summary.starts, claims));
    return claims.after(std::move(tables));
  }

 private:
  static constexpr int kUsualEpochs = 5;

  void read_trainer(Options& options) {
    options.set_owner("a study whose training is in Python");
    settings_.recipe.epochs = options.integer("epochs", kUsualEpochs, {1, 1e4}, "");
    settings_.starts = {"given"};
    auto& table = options.table("train");
    table.choice("name", "python", {"python"}, "");
    const auto own = read_python_class(table, "train", {});
    const auto make = [&] { settings_.trainer = own->make("adapt", {"trainers"}); };
    if (own) options.problems().attempt(make, table.prefix("file"));
  }

  RetrainSettings settings_;
};

}  // namespace

std::unique_ptr<Study> make_retrain(Options& options) { return std::make_unique<Retrain>(options); }

}  // namespace dxrun
