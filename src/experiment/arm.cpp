#include "experiment/arm.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/toml.hpp"
#include "search/constraints/box.hpp"

namespace dxrun {
namespace {

// Without a domain, any index of a model gets the benefit of the doubt.
constexpr std::size_t kManyModels = 1000;

std::vector<std::int64_t> read_model_choice(Options& root, const Domain& domain) {
  auto all = indices_below<std::int64_t>(domain.models.size());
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
  const auto names = domain.splits.names();
  const auto usual = names.empty() ? "test" : domain.splits.held_out();
  seeds.split = options.choice("split", usual, names, "where seeds come from");
  const auto data = names.empty() ? nullptr : domain.splits.load(seeds.split, options.problems());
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
    if (domain.stand_ins.data_file) {
      notes.push_back(fmt::format("The stand-in {} split has only {} seeds to give, not {}.",
                                  seeds.split, available, seeds.count));
    } else {
      options.reject("count", "the {} split has only {} to give; lower it, or write \"all\"",
                     seeds.split, available);
    }
    seeds.count = available;
  }
  return seeds;
}

// A plug-in as it would be built, with its mistakes left for the real reading to report.
template <class Product, class... Context>
std::unique_ptr<Product> preview(const Registry<Product, Context...>& registry, const Value* table,
                                 const std::string& fallback, const Domain& domain,
                                 const Context&... context) {
  Problems ignored;
  Options options{table != nullptr && table->is_table() ? *table : Value{}, "", ignored};
  return registry.make(options, fallback, domain.defaults, context...);
}

// The domain's, unless that needs more models than the generator works on.
std::shared_ptr<const Oracle> read_oracle(Options& root, Domain& domain, const Method& method,
                                          std::size_t voters, const Dataset* seeds) {
  const auto* generator = method.generator.get();
  const bool alone = generator != nullptr && generator->traits.changes_seeds && voters == 1;
  OracleContext context{domain.space, domain.output(), {}, method.counts_corrections};
  if (seeds != nullptr && root.problems().empty())
    context.deviations = [&] { return domain.deviations_on(*seeds); };
  const bool gives_values = context.output.kind == OutputKind::kValues;
  const std::string fallback = gives_values ? "gap" : "disagree";
  const auto usual = preview(oracles(), &domain.oracle, fallback, domain,
                             OracleContext{context.space, context.output});
  const bool replace = (alone || (generator != nullptr && generator->traits.tests_one_model)) &&
                       usual && usual->compares_models();
  const auto for_one = gives_values ? toml_table({{"name", "gap"}, {"against", "seed"}})
                                    : toml_table({{"name", "changed"}});
  const auto of_arm = replace ? for_one : domain.oracle;
  root.supply("oracle", of_arm);
  auto& options = root.table("oracle");
  // Options without a name adjust the oracle that the arm has without them.
  if (!options.has("name")) {
    for (const auto& [key, value] : of_arm.entries()) options.supply(key, value);
  }
  auto oracle = oracles().make(options, fallback, domain.defaults, context);
  if (oracle && oracle->compares_models() && alone)
    options.reject("name", gives_values ? "never fires on one model; set against = \"seed\""
                                        : "never fires on one model; use \"changed\"");
  if (oracle && oracle->needs_truth() && seeds != nullptr && !seeds->labelled())
    options.reject("name", "needs labels, and the seeds have none");
  return oracle;
}

// The radius of a search that nothing else bounds. A table's rules bound its rows. But a row that
// is unfair far from any real one says little, so a fairness test keeps within each feature's
// scale.
std::optional<double> usual_radius(const Method& method) {
  const auto& space = method.space;
  const bool has_twins = method.oracle && method.oracle->twins() > 0;
  if (space.is_text() || (space.kind == InputKind::kTable && !has_twins)) return std::nullopt;
  const double radius = has_twins ? 1 : space.traits().small_change / space.unit;
  return !space.features || Box{space, radius}.allows_change() ? std::optional{radius}
                                                               : std::nullopt;
}

std::shared_ptr<const Constraint> read_constraint(Options& root, const Domain& domain,
                                                  const Method& method) {
  const auto traits = method.generator ? method.generator->traits : GeneratorTraits{};
  auto& options = root.table("constraint");
  if (!root.has("constraint")) options.prefer(&traits.default_constraint_options);
  const auto* of_domain = domain.defaults.find("constraint");
  std::string fallback{domain.space.traits().free_constraint};
  if (!traits.default_constraint.empty()) {
    fallback = traits.default_constraint;
  } else if (traits.usual_bound == UsualBound::kDomains && of_domain != nullptr &&
             of_domain->as<std::string>() != nullptr) {
    fallback = *of_domain->as<std::string>();
  } else if (traits.usual_bound != UsualBound::kOwn && !options.has("name")) {
    if (const auto radius = usual_radius(method)) {
      fallback = "linf";
      const auto within = toml_table({{"epsilon", *radius}});
      options.prefer(&within);
    }
  }
  return constraints().make(options, fallback, domain.defaults, {domain.space, traits.mode});
}

// Reads what counts as a finding, and which seeds may give one.
void read_finding_rules(Options& findings, Options& seeds, const Domain& domain,
                        const Dataset* data, Method& method) {
  method.counts_corrections =
      findings.flag("corrected", false, "count a change to the right answer too");
  method.counts_blanks = findings.flag("blank", false, "count images of one value throughout too");
  method.only_right_seeds =
      seeds.flag("only_right", false, "set aside the seeds that some model has wrong");
  if (!method.only_right_seeds || data == nullptr || domain.models.empty()) return;
  if (!data->labelled() || !domain.output().has_classes())
    seeds.reject("only_right", "needs models of classes, and seeds with labels");
  if (method.generator && !method.generator->traits.changes_seeds)
    seeds.reject("only_right", "needs a generator that searches");
}

void require_gradients(Options& options, const Method& method, const Models& models) {
  std::vector<std::string> opaque;
  for (const auto& model : models) {
    if (model->graph.is_opaque()) opaque.push_back(model->name);
  }
  const auto& generator = method.generator->traits;
  if (opaque.empty() || generator.works_without_gradients ||
      generator.models_per_gradient <= models.size() - opaque.size())
    return;
  options.reject("name",
                 "needs the gradients of {}, which gives only its answers; "
                 "use \"auto\", or one that needs none, such as \"square\"",
                 join(opaque, " and "));
}

// For the seed, a gradient and one more input.
std::size_t passes_of_first_step(const Method& method, std::size_t input_passes) {
  if (!method.generator || !method.constraint || !method.generator->traits.changes_seeds)
    return input_passes;
  return (2 * input_passes) + method.generator->traits.models_per_gradient;
}

// With less, a run would report that it found nothing, and would not have searched.
void require_one_step(Options& options, const std::string& key, std::size_t least) {
  const auto resolved = options.resolved();
  const auto* given = resolved.find(key);
  const auto* passes = given != nullptr ? given->as<std::int64_t>() : nullptr;
  if (passes != nullptr && std::cmp_less(*passes, least))
    options.reject(key, "cannot pay for one step; it must be at least {}", least);
}

Budget read_budget(Options& options, const CriterionSetup& guide) {
  const auto limit = [&](const std::string& key, std::string_view help) {
    const auto given = options.integer_or("none", key, {}, {1, 9e18}, help);
    return given ? static_cast<std::uint64_t>(*given) : kUnlimited;
  };
  Budget budget;
  budget.passes = limit("passes", "passes of one model on one input, forward or backward");
  budget.findings = limit("findings", "differences found");
  budget.coverage = options.number_or("none", "coverage", {}, {0, 1, true},
                                      "the guide's coverage of every model");
  if (budget.coverage && !guide) options.reject("coverage", "needs a guide");
  if (budget.coverage && guide && guide->kind == Traits::Kind::kCount) {
    options.reject("coverage", "is a share, and this guide has no total");
  }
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

Arm read_arm(Options& root, Domain& domain, std::optional<std::size_t> voters, CriterionPool& pool,
             std::vector<std::string>& notes) {
  Arm arm;
  arm.rng_seed = root.integer("rng_seed", 0, {0, 9e18}, "keys every random number");
  arm.round_size =
      root.integer("round_size", 64, {1, 1e6}, "seeds searched between coverage merges");
  arm.models = read_model_choice(root, domain);
  auto& seeds = root.table("seeds");
  arm.seeds = read_seeds(seeds, domain, notes);

  GeneratorContext context{domain.models.empty() ? kManyModels
                                                 : voters.value_or(arm.models.size())};
  context.space = domain.space;
  if (domain.output().kind != OutputKind::kUnknown) context.output = domain.output();
  // The generator's traits decide the defaults of all that follows.
  auto& options = root.table("generator");
  const bool suits_deepxplore = context.output.fits_labels() && !domain.space.is_text();
  const std::shared_ptr generator = generators().make(
      options, suits_deepxplore ? "deepxplore" : "auto", domain.defaults, context);
  if (generator && !generator->traits.takes_text)
    takes_only_numbers(domain.space, options, R"(use "auto")");
  if (generator && generator->traits.needs_classes && !context.output.has_classes())
    options.reject("name", "needs models of classes");
  auto& method = arm.method = {domain.space, generator};
  const auto data = domain.splits.names().empty()
                        ? nullptr
                        : domain.splits.load(arm.seeds.split, root.problems());
  read_finding_rules(root.table("findings"), seeds, domain, data.get(), method);
  method.oracle = read_oracle(root, domain, method, context.models, data.get());
  if (const auto sole = generator ? generator->traits.sole_model : std::nullopt;
      sole && !voters && !arm.models.empty() && method.oracle &&
      !method.oracle->compares_models()) {
    arm.models = {arm.models[*sole]};
  }
  const auto models = to_vector(arm.models, [&](auto index) { return domain.models[index]; });
  CriterionReader reader{root, domain, models, generator.get(), pool, notes};
  method.guide = reader.guide();
  method.constraint = read_constraint(root, domain, method);
  const auto input_passes =
      voters.value_or(arm.models.size()) * (1 + (method.oracle ? method.oracle->twins() : 0));
  auto& budget = root.table("budget");
  const auto passes_per_seed =
      budget.integer_or("none", "passes_per_seed", {}, {1, 9e18}, "passes that one seed may take");
  if (generator && method.constraint) {
    generator->prepare(options, {*method.constraint, method.guide.criterion.get(),
                                 reader.guide_options(), models, input_passes, passes_per_seed,
                                 method.oracle && method.oracle->chosen_class(), data.get()});
    require_gradients(options, method, models);
    if (const auto& traits = generator->traits; domain.space.is_text() && traits.changes_seeds &&
                                                !traits.imports_inputs &&
                                                method.constraint->word_rules() == nullptr)
      options.reject("name", R"(needs the constraint "words", which says how a text may change)");
    if (!generator->traits.caveat.empty()) notes.push_back(generator->traits.caveat);
  } else {
    options.accept_rest();
  }
  arm.measures = reader.read_measures();
  arm.budget = read_budget(budget, method.guide);
  method.passes_per_seed = passes_per_seed.value_or(kUnlimited);
  const auto least = domain.models.empty() ? 1 : passes_of_first_step(method, input_passes);
  if (options.has("passes") || !passes_per_seed) require_one_step(options, "passes", least);
  require_one_step(budget, "passes", least);
  require_one_step(budget, "passes_per_seed", least);
  if (method.generator && method.generator->traits.corpus != nullptr) {
    // The seeds share their passes, as they do the corpus.
    const auto each = std::exchange(method.passes_per_seed, kUnlimited);
    if (each < arm.budget.passes / std::max<std::size_t>(arm.seeds.count, 1) && each != kUnlimited)
      arm.budget.passes = each * arm.seeds.count;
    require_one_step(budget, "passes", least + (arm.seeds.count * input_passes));
  }
  return arm;
}

Cell to_cell(const Value& value) {
  if (const auto* integer = value.as<std::int64_t>()) return *integer;
  if (const auto* real = value.as<double>()) return *real;
  if (const auto* text = value.as<std::string>()) return *text;
  auto shown = value;
  if (value.find("sha256") != nullptr) {  // a Python class is the same wherever its file lies
    shown.erase("file");
    shown.erase("sha256");
    shown.erase("imports_sha256");
  }
  return to_inline_toml(shown);
}

}  // namespace dxrun
