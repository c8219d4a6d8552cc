#include "study/replay.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "config/arms.hpp"
#include "config/toml.hpp"
#include "data/formats/numbers.hpp"
#include "experiment/domain/output_kind.hpp"
#include "experiment/output_sample.hpp"
#include "experiment/places.hpp"
#include "model/onnx/binding.hpp"
#include "search/batching/batcher_cache.hpp"

namespace dxrun {
namespace {

Model listed_model(const Table& listing, std::size_t row) {
  const auto cell = [&](std::string_view column) { return listing.texts(column)[row]; };
  return {cell("name"),   cell("sha256"), cell("file"),
          cell("layers"), Graph{Shape{}}, cell("definition")};
}

Dataset stored_seeds(const ResultReader& result) {
  result.require_inputs();
  const auto listing = result.table("/seeds");
  Dataset seeds{result.space()};
  result.for_each_seed(
      [&](const Encoded& seed) { seeds.add(seed, listing.number("value", seeds.size())); });
  return seeds;
}

// It gives the same kind of output as the old file, but perhaps in another form.
std::shared_ptr<const Model> read_replacement(const ReplacementModel& replacement, const Model& old,
                                              OutputSpec output, const Dataset& seeds) {
  auto table = table_of(old);
  for (const auto* key :
       {"layers", "weights", "precision", "noise", "layout", "output_name", "inputs", "max_tokens"})
    table.erase(key);
  if (tokenizer_beside(replacement.file)) table.erase("tokenizer");
  table.put("file", Value{fs::absolute(replacement.file).string(), {"--against"}});
  table.put("output", Value{std::string{output.has_classes() ? "auto" : output.name()}});
  for (const auto& [key, value] : replacement.keys.entries()) table.put(key, value);
  Problems problems;
  Options options{table, "", problems};
  ModelEntry entry{options, old.name, seeds.space(), Catalogue{}};
  problems.throw_if_any();
  decide_outputs(std::array{&entry}, seeds.space(), [&] { return &seeds; }, output.kind);
  problems.throw_if_any();
  return std::make_shared<const Model>(std::move(entry.model));
}

// Null where its file is gone or has changed, and then `problems` says so.
std::shared_ptr<const Model> stored_model(const ResultReader& result, const Table& listing,
                                          std::size_t row, Problems& problems) {
  auto listed = listed_model(listing, row);
  const auto weights = listed.file.empty() ? result.weights(row) : std::vector<float>{};
  std::shared_ptr<const Model> model;
  Problems refusals;
  const auto restores = [&](const std::string& place) {
    listed.file = place;
    return refusals.attempt([&] {
      model = std::make_shared<const Model>(restore_model(listed, result.space(), weights));
    });
  };
  if (std::ranges::none_of(present_places(listing.texts("file")[row], result.path()), restores)) {
    for (const auto& refusal : refusals.list()) problems.add(refusal);
  }
  return model;
}

// The files of those that `replacement` replaces may be gone.
Models stored_models(const ResultReader& result, const std::shared_ptr<const Model>& replacement) {
  const auto listing = result.table("/models");
  Problems problems;
  Models models;
  for (std::size_t row = 0; row < listing.rows(); ++row) {
    models.push_back(replacement && listing.texts("name")[row] == replacement->name
                         ? replacement
                         : stored_model(result, listing, row, problems));
  }
  problems.throw_if_any();
  return models;
}

// Puts stored findings before the oracle as a search would, and reports those that it fires on.
struct ReplayGenerator final : Generator {
  ReplayGenerator() { traits.handles_seed = true; }

  Routine search(Search& search) const override {
    if (!search.oracle().compares_models()) co_await search.evaluate(search.seed());
    const auto input = search.space().decode(findings[search.position()].input);
    co_await search.evaluate(input);
    if (search.verdict().fires) co_await search.report(1);
  }

  std::vector<Finding> findings;  // by position
};

struct TrialOracle {
  Models models;
  std::shared_ptr<const Oracle> oracle;
  std::vector<std::size_t> rows;  // of /models
};

std::vector<TrialOracle> oracles_by_trial(const ResultReader& result, const Models& models,
                                          bool as_searched) {
  Problems problems;
  std::map<std::string, std::shared_ptr<const Oracle>> by_arm;
  for (const auto& arm :
       expand_arms(parse_toml(result.experiment(), "/experiment"), {}, {}, problems).arms) {
    auto document = arm.document;
    if (auto* oracle = document.find("oracle"); oracle != nullptr && !as_searched)
      oracle->erase("margin");
    Options root{document, "", problems};
    by_arm[arm.name] = oracles().make(root.table("oracle"), {}, {},
                                      {.space = result.space(),
                                       .output = models.at(0)->graph.output(),
                                       .counts_corrections = as_searched});
  }
  problems.throw_if_any();
  const auto trials = result.table("/trials");
  std::vector<TrialOracle> by_trial;
  for (std::size_t trial = 0; trial < trials.rows(); ++trial) {
    auto& next = by_trial.emplace_back(TrialOracle{{}, by_arm[trials.texts("arm")[trial]]});
    if (!next.oracle) throw InputError{"/trials does not fit /experiment"};
    for (const auto row : model_rows(trials, trial, models.size())) {
      next.models.push_back(models[row]);
      next.rows.push_back(row);
    }
  }
  return by_trial;
}

// A constant model never changes its answer. So a finding is fixed only if its seed still gets its
// label or its old answer, or, where models are compared, the answer that the others give it.
class SeedCheck {
 public:
  SeedCheck(const ResultReader& result, const Dataset& seeds, const Model& replacement)
      : result_{result}, seeds_{seeds}, replacement_{replacement} {}

  std::optional<bool> is_kept(const TrialOracle& trial, std::size_t seed) {
    const auto& now = new_scores_[seed];
    if (!all_finite(now)) return false;
    const auto agrees = [&](const Scores& other) {
      return other.size() == now.size() && all_finite(other) &&
             !trial.oracle->comparison->differ(std::vector{now, other}, kFloatNoise).fires;
    };
    const auto output = replacement_.graph.output();
    const auto truth = seeds_.value(seed);
    const bool has_label = output.fits_labels() && !std::isnan(truth);
    if (has_label && (output.has_classes() ? predicted_class(now) == seeds_.label(seed)
                                           : agrees({static_cast<float>(truth)})))
      return true;
    bool is_known = has_label;
    for (std::size_t i = 0; i < trial.rows.size(); ++i) {
      if (trial.models[i].get() != &replacement_ && !trial.oracle->compares_models()) continue;
      const auto& old = old_scores(trial.rows[i]);
      // An old answer of NaN gives nothing to keep.
      if (!old.empty() && (agrees(old[seed]) || (!has_label && !all_finite(old[seed]))))
        return true;
      is_known = is_known || !old.empty();
    }
    return is_known ? std::optional{false} : std::nullopt;
  }

 private:
  std::vector<Scores> scores_of(const Model& model) const {
    return OutputSample{model, seeds_, indices_below<std::uint32_t>(seeds_.size())}.scores;
  }

  // By seed. It is empty where the model's file is gone.
  const std::vector<Scores>& old_scores(std::size_t row) {
    const auto [entry, is_new] = old_scores_.try_emplace(row);
    Problems ignored;
    if (const auto model =
            is_new ? stored_model(result_, result_.table("/models"), row, ignored) : nullptr)
      entry->second = scores_of(*model);
    return entry->second;
  }

  const ResultReader& result_;
  const Dataset& seeds_;
  const Model& replacement_;
  std::vector<Scores> new_scores_ = scores_of(replacement_);
  std::map<std::size_t, std::vector<Scores>> old_scores_;  // by row of /models
};

Model replaced_model(const ResultReader& result, const std::string& name) {
  const auto listing = result.table("/models");
  const auto& names = listing.texts("name");
  const auto found =
      name.empty() && !names.empty() ? names.end() - 1 : std::ranges::find(names, name);
  if (found == names.end())
    throw InputError{"--replace {}: there is no such model; {}", name, suggest(name, names)};
  return listed_model(listing, found - names.begin());
}

void require_same_output(const ResultReader& result, const Models& models, const Model& replacement,
                         const Dataset& seeds) {
  const auto output = replacement.graph.output();
  const auto names = output.has_classes() ? seeds.space().classes : nullptr;
  bool fits = output.kind == result.output_kind() && output.answer_size() == result.answer_size() &&
              (!names || names->size() == output.size);
  for (const auto& model : models) fits = fits && model->graph.output() == output;
  for (std::size_t row = 0; row < seeds.size() && output.has_classes(); ++row)
    fits = fits && std::cmp_less(seeds.label(row), output.size);
  const auto stored =
      replacement.binding ? replacement.binding->classes : std::vector<std::string>{};
  const auto contradicts = [&](const std::vector<std::string>& others) {
    return !stored.empty() && !others.empty() && stored != others;
  };
  const auto listed =
      replacement.binding ? replacement.binding->listed_names : std::vector<std::string>{};
  if (names && *names != listed && std::ranges::is_permutation(*names, listed))
    throw InputError{replacement.file + " lists the result's classes in another order"};
  // Stored numbers say nothing about labels that are names.
  if ((names && !std::ranges::all_of(stored, is_number) && contradicts(*names)) ||
      std::ranges::any_of(models, [&](const auto& one) {
        return one->binding && contradicts(one->binding->classes);
      })) {
    throw InputError{replacement.file +
                     " names other classes than the result, or in another order"};
  }
  if (fits) return;
  throw InputError{"{} gives {} scores, which does not fit the result's {}", replacement.file,
                   output.size, OutputSpec{result.output_kind()}.name()};
}

const Backend& backend_for(const ResultReader& result, const std::string& request,
                           const Models& models) {
  const Backend* own = nullptr;
  if (request == "auto")
    Problems{}.attempt([&] { own = &choose_backend(result.attribute("backend"), models); });
  return own != nullptr ? *own : choose_backend(request, models);
}

}  // namespace

ReplayReport replay_findings(const ResultReader& result, const std::string& backend_request,
                             const std::optional<ReplacementModel>& replacement) {
  constexpr std::size_t kBatch = 256;
  const auto seeds = stored_seeds(result);
  ReplayReport report;
  if (replacement)
    report.replacement = read_replacement(
        *replacement, replaced_model(result, replacement->replaces), {result.output_kind()}, seeds);
  const auto models = stored_models(result, report.replacement);
  if (replacement) require_same_output(result, models, *report.replacement, seeds);
  const auto by_trial = oracles_by_trial(result, models, !replacement);
  BatcherCache batchers{backend_for(result, backend_request, models)};
  report.backend = batchers.backend().name();
  std::optional<SeedCheck> seed_check;
  if (replacement) seed_check.emplace(result, seeds, *report.replacement);

  std::size_t trial = 0;
  std::vector<std::uint32_t> seed_rows;  // of the batch
  const auto generator = std::make_shared<ReplayGenerator>();
  const auto flush = [&] {
    auto& batch = generator->findings;
    if (batch.empty()) return;
    // No seed is set aside and no finding dropped, so the oracle alone decides.
    const Method method{.space = result.space(),
                        .generator = generator,
                        .oracle = by_trial[trial].oracle,
                        .counts_corrections = true,
                        .counts_blanks = true};
    std::vector<Task> tasks;
    for (const auto row : seed_rows)
      tasks.push_back({.method = &method, .data = &seeds, .seed = row, .position = tasks.size()});
    const auto replayed = std::span{report.findings}.last(batch.size());
    for (std::size_t i = 0;
         const auto& outcome : batchers.batcher(by_trial[trial].models).run(tasks)) {
      replayed[i].fires =
          !outcome.findings.empty() &&
          (replacement || outcome.findings.front().non_finite() == batch[i].non_finite());
      if (seed_check && !replayed[i].fires)
        replayed[i].keeps_seed = seed_check->is_kept(by_trial[trial], seed_rows[i]);
      ++i;
    }
    batch.clear();
    seed_rows.clear();
  };
  const auto all_seed_rows = result.table("/findings").integers("seed_row");
  std::size_t row = 0;
  result.for_each_finding([&](std::size_t of, Finding&& finding) {
    if (of != trial || seed_rows.size() == kBatch) flush();
    trial = of;
    const std::size_t seed_row = all_seed_rows.at(row++);
    if (seed_row >= seeds.size()) throw InputError{"/findings does not fit /seeds"};
    if (trial >= by_trial.size()) throw InputError{"/findings does not fit /trials"};
    if (!finding.confirmed ||
        (replacement && std::ranges::count(by_trial[trial].models, report.replacement) == 0))
      return;
    report.findings.push_back({row - 1, trial, finding.seed, finding.step});
    generator->findings.push_back(std::move(finding));
    seed_rows.push_back(seed_row);
  });
  flush();
  return report;
}

}  // namespace dxrun
