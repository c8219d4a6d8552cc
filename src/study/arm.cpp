#include "study/arm.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

// Without a domain, any index of a model gets the benefit of the doubt.
constexpr std::size_t kManyModels = 1000;

std::vector<std::int64_t> read_model_choice(Options& root, const Domain& domain) {
  std::vector<std::int64_t> all(domain.models().size());
  std::iota(all.begin(), all.end(), 0);
  auto chosen = root.integers("models", all, {0, static_cast<double>(all.size()) - 1},
                              "the domain's models to test, by index");
  if (!all.empty() &&
      (chosen.empty() || std::set(chosen.begin(), chosen.end()).size() < chosen.size())) {
    root.reject("models", "must list one or more models, each once");
    return all;
  }
  return chosen;
}

SeedChoice read_seeds(Options& options, Domain& domain, std::vector<std::string>& notes) {
  SeedChoice seeds;
  const auto names = domain.split_names();
  const auto usual =
      names.empty() || std::ranges::count(names, "test") > 0 ? "test" : names.front();
  seeds.split = options.choice("split", usual, names, "where seeds come from");
  const auto data = names.empty() ? nullptr : domain.load_split(seeds.split, options.problems());
  if (options.choice("order", "random", {"random", "file"}, "how they are drawn") == "file") {
    const double last = data ? static_cast<double>(data->size() - 1) : kLargest;
    seeds.first = options.integer("first", 0, {0, last}, "the row to start at");
  } else if (options.raw("first") != nullptr) {
    options.reject("first", "applies only with order = \"file\"");
  }
  constexpr std::size_t kUsual = 2000;
  const auto available = data ? data->size() - seeds.first.value_or(0) : kUsual;
  seeds.count = options
                    .integer_or("all", "count", std::min(kUsual, available), kAtLeastOne,
                                "seeds in each trial")
                    .value_or(available);
  if (data && seeds.count > available) {
    if (domain.stand_in_data()) {
      notes.push_back(fmt::format("The stand-in {} split has only {} seeds to give, not {}.",
                                  seeds.split, available, seeds.count));
    } else {
      options.reject("count",
                     fmt::format("the {} split has only {} to give; lower it, or write \"all\"",
                                 seeds.split, available));
    }
    seeds.count = available;
  }
  return seeds;
}

Method read_method(Options& root, const Domain& domain, std::span<const std::int64_t> models,
                   std::size_t voters, Value& guide) {
  const auto& defaults = domain.defaults();
  const bool probabilities = std::ranges::all_of(
      models, [&](std::int64_t model) { return domain.models()[model]->graph.ends_in_softmax(); });
  Method method{domain.space()};
  method.generator =
      generators().make(root.table("generator"), "deepxplore", defaults,
                        {domain.models().empty() ? kManyModels : voters, probabilities});

  std::string constraint = "none";
  if (const auto* usual = defaults.find("constraint");
      usual != nullptr && usual->as<std::string>() != nullptr &&
      (!method.generator || method.generator->constrained_by_default())) {
    constraint = *usual->as<std::string>();
  }
  method.constraint = constraints().make(
      root.table("constraint"), constraint, defaults,
      {domain.space(), method.generator ? method.generator->mode() : Mode::kSound});

  auto& guide_options = root.table("guide");
  method.guide = criteria().make(guide_options, "nc", defaults);
  // It is the default measure too, where its mistakes would be reported a second time.
  Problems of_guide;
  Options again{guide_options.resolved(), "", of_guide};
  if (criteria().make(again, "nc", defaults) && of_guide.empty()) guide = again.resolved();

  root.supply("oracle", domain.oracle());
  method.oracle = oracles().make(root.table("oracle"), "disagree", defaults);
  return method;
}

// The name with its first option and any others that are not at their defaults.
std::string default_label(const std::vector<OptionHelp>& options) {
  std::vector<std::string> parts;
  for (const auto& option : std::span{options}.subspan(1)) {
    if (!option.value.empty() && (parts.empty() || !option.is_default))
      parts.push_back(option.key + "=" + option.value);
  }
  auto label = options.front().value + (parts.empty() ? "" : "(" + join(parts, ",") + ")");
  std::erase(label, '"');
  return label;
}

std::vector<Measure> read_measures(Options& root, const Domain& domain, const Value& guide) {
  root.supply("measure", Value{Value::Array{guide}});
  std::vector<Measure> measures;
  for (auto* options : root.tables("measure")) {
    auto criterion = criteria().make(*options, "nc", domain.defaults());
    if (options->help().front().value == "\"none\"") {
      options->reject("name", "measures nothing; for no measures, write measure = []");
    }
    const auto label = options->text("label", default_label(options->help()), "its name in tables");
    if (!criterion) continue;
    if (label.empty() || label.find_first_of("/\n") != std::string::npos) {
      options->reject("label", "must be one line of text without a slash");
    } else if (std::ranges::count(measures, label, &Measure::label) > 0) {
      options->reject("label", "another measure has that label");
    }
    measures.push_back({label, std::move(criterion)});
  }
  return measures;
}

// Arms that are compared often share such settings, so they get a note and not an error.
void note_idle_options(const Value& settings, const Method& method,
                       std::vector<std::string>& notes) {
  const auto given = [&](std::string_view path, const Value& idle) {
    const auto* value = settings.find_path(path);
    return value != nullptr && !same_value(*value, idle);
  };
  if (!method.guide && given("generator.lambda2", Value{0.0}))
    notes.emplace_back("generator.lambda2 has no effect without a guide.");
  if (method.generator && !method.generator->changes_seeds() &&
      given("constraint.name", Value{"none"})) {
    notes.emplace_back("The constraint has no effect where the generator is \"none\".");
  }
}

Budget read_budget(Options& options, bool guided, std::size_t models) {
  const auto limit = [&](const std::string& key, double least, std::string_view help) {
    const auto given = options.integer_or("none", key, {}, {least, 9e18}, help);
    return given ? static_cast<std::uint64_t>(*given) : kUnlimited;
  };
  Budget budget;
  budget.passes = limit("passes", static_cast<double>(models),
                        "passes of one model on one input, forward or backward");
  budget.findings = limit("findings", 1, "differences found");
  budget.coverage = options.number_or("none", "coverage", {}, {0, 1, true},
                                      "the guide's coverage of every model");
  if (budget.coverage && !guided) options.reject("coverage", "needs a guide");
  return budget;
}

}  // namespace

std::vector<std::uint32_t> SeedChoice::rows(std::size_t available, Rng repetition) const {
  if (!first) return repetition.stream("seeds").sample(available, count);
  std::vector<std::uint32_t> in_order(count);
  std::iota(in_order.begin(), in_order.end(), *first);
  return in_order;
}

std::string Arm::setting(std::string_view path) const {
  const auto* value = settings.find_path(path);
  return value != nullptr ? to_text(to_cell(*value)) : "";
}

std::string Arm::where(std::string_view path) const {
  const auto* value = settings.find_path(path);
  return (value != nullptr && !value->where.file.empty() ? value->where : settings.where).text() +
         ": ";
}

Arm read_arm(Options& root, Domain& domain, std::optional<std::size_t> voters,
             std::vector<std::string>& notes) {
  Arm arm;
  arm.rng_seed = root.integer("rng_seed", 0, {0, 9e18}, "keys every random number");
  arm.round_size =
      root.integer("round_size", 64, {1, 1e6}, "seeds searched between coverage merges");
  arm.models = read_model_choice(root, domain);
  auto& neurons = root.table("neurons");
  arm.dense_neurons = neurons.flag("dense", true, "count dense layers, logits and softmax too");
  for (const auto index : arm.dense_neurons ? std::vector<std::int64_t>{} : arm.models) {
    if (without_dense_neurons(*domain.models()[index]).graph.neurons() > 0) continue;
    neurons.reject("dense", "leaves no neurons in " + domain.models()[index]->name);
  }
  arm.seeds = read_seeds(root.table("seeds"), domain, notes);
  Value guide;
  arm.method = read_method(root, domain, arm.models, voters.value_or(arm.models.size()), guide);
  arm.measures = read_measures(root, domain, guide);
  arm.budget = read_budget(root.table("budget"), arm.method.guide != nullptr,
                           voters.value_or(arm.models.size()));
  note_idle_options(root.resolved(), arm.method, notes);
  return arm;
}

Cell to_cell(const Value& value) {
  if (const auto* integer = value.as<std::int64_t>()) return *integer;
  if (const auto* real = value.as<double>()) return *real;
  if (const auto* text = value.as<std::string>()) return *text;
  return to_inline_toml(value);
}

}  // namespace dxrun
