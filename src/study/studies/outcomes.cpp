// Runs each arm, sums up quantities by arm, and tests claims about pairs of arms.
#include <algorithm>

#include "base/text.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"
#include "data/catalogue/catalogue.hpp"
#include "study/outcomes/pairwise_claims.hpp"
#include "study/outcomes/preset.hpp"
#include "study/outcomes/summary.hpp"
#include "study/tables/tables.hpp"

namespace dxrun {
namespace {

class OutcomesStudy final : public Study {
 public:
  OutcomesStudy(Options& preset, Options& options, PresetCode code)
      : code_{std::move(code)},
        labels_{preset.texts("labels", {}, "settings that always have a column")},
        required_{preset.texts("required", {}, "quantities that every arm must have")},
        equal_cost_{preset.flag("equal_cost", false, "hold the arms to the same seeds and passes")},
        keeps_inputs_{preset.flag("keeps_inputs", false, "even where the result does not")},
        highlights_{preset.flag("highlights", false, "add the tables that describe findings")},
        key_{preset.text("plotted_against", "", "a setting, in place of the option key")} {
    for (auto* table : preset.tables("tables")) tables_.emplace_back(*table);
    if (tables_.empty()) throw InputError{preset.prefix("tables") + "is required"};
    read_columns(options);
    if (preset.given("key")) {
      const auto usual = preset.text("key", "", "the option's default; empty where it has none");
      key_ = options.text("key", usual.empty() ? std::nullopt : std::optional{usual},
                          "the setting in which the arms compete, such as generator.step");
    }
    if (!key_.empty() && !contains(labels_, key_)) labels_.push_back(key_);
    if (preset.given("baseline")) {
      baseline_ = {key_,
                   options.text("baseline", preset.text("baseline", "", "the option's default"),
                                "the value of key in the baseline"),
                   options.texts("within", {}, "settings that an arm shares with its baseline")};
    }
    claims_ = read_claims(options, preset.texts("claims", {}, "the option's default"));
    for (const auto& claim : claims_) {
      if (want(claim.quantity, options, "claims") && !find(claim.quantity)->value)
        options.reject("claims", claim.quantity + " has no value in a single repetition");
    }
    for (const auto& name : required_) want(name, preset, "required");
    for (const auto& quantity : code_.quantities) want(quantity.name, preset, "tables");
    if (find("equal") != nullptr)
      suite_size_ =
          options.integer("suite_size", 50, kAtLeastOne, "findings in the suites of equal size");
    if (equal_cost_ && options.given("arm"))
      tested_arm_ = options.text("arm", {}, "the one that a report tests against every other");
    preset.finish();
    content_ = to_inline_toml(preset.resolved());
  }

  std::string content_hash() const override { return content_; }

  bool reads_inputs() const override {
    return keeps_inputs_ ||
           std::ranges::any_of(wanted_, [](const Quantity& one) { return one.scan != nullptr; });
  }

  void prepare(Experiment& experiment, Options& options) const override {
    if (options.problems().empty()) check_needs(experiment, options);
    const auto has_key = [&](const Arm& arm) { return arm.settings.find_path(key_) != nullptr; };
    if (options.has("key") && std::ranges::none_of(experiment.arms, has_key))
      options.reject("key", "no arm has such a key; write its whole path, as in generator.step");
    baseline_.check(experiment, options);
    for (const auto& claim : claims_) claim.check(experiment, baseline_, options);
    if (equal_cost_) require_equal_cost(experiment, options);
    if (tested_arm_ && !contains(experiment.arms, *tested_arm_, &Arm::name))
      options.reject("arm", "no arm has that name; " +
                                suggest(*tested_arm_, to_vector(experiment.arms, &Arm::name)));
    if (code_.prepare) code_.prepare(experiment, options);
  }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    auto trials = experiment.trials();
    for (auto& trial : trials) {
      trial.measuring.equal_size = suite_size_;
      trial.measuring.confirmed_only = equal_cost_;
    }
    const auto results = context.engine.run(std::move(trials));
    auto arms = by_arm(experiment, results, labels_);
    // A report's tests of equal cost know an arm by its whole name.
    for (auto& group : equal_cost_ ? std::span{arms} : std::span<ArmResults>{})
      group.label = {{"arm", group.arm.name}};
    const Outcomes outcomes{context, results, arms, wanted_, baseline_.indices(experiment.arms)};

    std::vector<Table> tables;
    for (const auto& layout : tables_) {
      if (auto table = layout.make(outcomes, key_); tables.empty() || table.rows() > 0)
        tables.push_back(std::move(table));
    }
    if (equal_cost_) note_spare_passes(results, tables.front());
    std::ranges::move(radius_tables(context, results), std::back_inserter(tables));
    if (highlights_) std::ranges::move(highlights(context, results), std::back_inserter(tables));
    Claims claims{experiment.published};
    for (const auto& claim : claims_) claim.test(outcomes, baseline_, equal_cost_, claims);
    if (code_.conclude != nullptr) code_.conclude(outcomes, claims, tables.front());
    tables = claims.after(std::move(tables));
    tables.push_back(outcomes.table());
    return tables;
  }

 private:
  const Quantity* find(const std::string& name) const {
    const auto found = std::ranges::find(wanted_, name, &Quantity::name);
    return found != wanted_.end() ? &*found : nullptr;
  }

  // Returns whether there is such a quantity. If not, that is a mistake in the option `key`.
  bool want(const std::string& name, Options& options, const std::string& key) {
    std::vector<std::string> known;
    for (const auto* list : {&std::as_const(code_).quantities, &quantities()}) {
      for (const auto& quantity : *list) {
        if (known.emplace_back(quantity.name) == name && find(name) == nullptr)
          wanted_.push_back(quantity);
      }
    }
    if (find(name) == nullptr)
      options.reject(key, "\"{}\" is not known; {}", name, suggest(name, known));
    return find(name) != nullptr;
  }

  void read_columns(Options& options) {
    auto& first = tables_.front();
    const auto usual = first.columns;
    // A preset's own claims may read its usual columns, whether or not those are shown.
    for (const auto& name : usual) want(name, options, "columns");
    first.columns = options.texts("columns", usual, "the quantities in the first table");
    if (first.columns.empty()) options.reject("columns", "must list one or more quantities");
    for (const auto& name : first.columns) {
      if (contains(usual, name)) continue;
      first.show_range_of(name);
      added_.push_back(name);
    }
    for (auto& table : tables_) {
      if (table.columns.empty()) table.columns = first.columns;
      for (const auto& name : table.columns) want(name, options, "columns");
    }
  }

  // A preset's own columns are left out where they do not exist. One that was asked for is not.
  void check_needs(const Experiment& experiment, Options& options) const {
    const auto has = [&](const std::string& name) {
      return [&](const Arm& arm) { return find(name)->need.is_met(arm, experiment.trial(arm, 0)); };
    };
    for (const auto& name : required_)
      require_of_arms(experiment, options, find(name)->need.path, find(name)->need.text, has(name));
    for (const auto& name : added_) {
      if (std::ranges::none_of(experiment.arms, has(name)))
        options.reject("columns", "{} needs {}", name, find(name)->need.text);
    }
    for (const auto& claim : claims_) {
      for (const auto& arm : experiment.arms) {
        if (claim.involves(arm) && !has(claim.quantity)(arm))
          options.reject("claims", arm.name + " needs " + find(claim.quantity)->need.text);
      }
    }
  }

  PresetCode code_;
  std::vector<std::string> labels_;
  std::vector<std::string> required_;
  bool equal_cost_;
  bool keeps_inputs_;
  bool highlights_;
  std::string key_;
  std::vector<SummaryTable> tables_;
  std::vector<Quantity> wanted_;
  std::vector<std::string> added_;  // the columns that the preset does not have
  Baseline baseline_;
  std::vector<PairwiseClaim> claims_;
  std::optional<std::string> tested_arm_;
  std::size_t suite_size_ = 0;
  std::string content_;
};

}  // namespace

std::unique_ptr<Study> make_preset(Options& options, PresetCode code) {
  const auto file = plug_in_name(options.resolved()) + ".toml";
  Options preset{read_toml(configs_folder() / "studies" / file), "", options.problems()};
  return std::make_unique<OutcomesStudy>(preset, options, std::move(code));
}

std::unique_ptr<Study> make_preset(Options& options) { return make_preset(options, {}); }

}  // namespace dxrun
