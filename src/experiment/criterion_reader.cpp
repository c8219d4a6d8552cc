#include "experiment/criterion_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

// The name with its first option and any others that are not at their defaults.
std::string default_label(std::span<const OptionHelp> options) {
  options = {std::ranges::find(options, "name", &OptionHelp::key), options.end()};
  std::vector<std::string> parts;
  for (const auto& option : options.subspan(1)) {
    if (!option.value.empty() && (parts.empty() || !option.is_default))
      parts.push_back(option.key + "=" + option.value);
  }
  auto label = options.front().value + (parts.empty() ? "" : "(" + join(parts, ",") + ")");
  std::erase(label, '"');
  std::ranges::replace(label, '/', '_');
  return label;
}

// A criterion's own `layers` may ask for a "last_hidden" that is no layer of a model. Only making
// the criterion shows that, so it is made on a copy of its options, whose mistakes are dropped.
NeuronChoice neurons_for(const Options& options, const std::string& fallback, const Domain& domain,
                         const Models& models, NeuronChoice neurons) {
  const auto lacks_layer = [](const auto& model) {
    return classifier_input(model->graph).has_value();
  };
  if (std::ranges::none_of(models, lacks_layer)) return neurons;
  Value given{Value::Entries{}};
  for (const auto& key : options.keys()) {
    if (const auto value = options.preferred(key)) given.put(key, *value);
  }
  Problems dropped;
  Options copy{given, "", dropped};
  const auto criterion =
      criteria().make(copy, fallback, domain.defaults, layouts_of(models, neurons));
  if (!criterion) return neurons;
  LayerChoice layers;
  if (const auto resolved = copy.resolved(); const auto* own = resolved.find("layers")) {
    Options of_layers{Value{Value::Entries{{"layers", *own}}}, "", dropped};
    layers = LayerChoice::read(of_layers, "all", {});
  }
  neurons.with_classifier_input =
      layers.mentions_last_hidden() || criterion->traced.mentions_last_hidden();
  return neurons;
}

}  // namespace

CriterionReader::CriterionReader(Options& root, Domain& domain, Models models,
                                 const Generator* generator, CriterionPool& pool,
                                 std::vector<std::string>& notes)
    : root_{root},
      domain_{domain},
      models_{std::move(models)},
      pool_{pool},
      notes_{notes},
      neurons_{NeuronChoice::read(root.table("neurons"), models_)},
      profile_{read_profile(root.table("profile"))} {
  const auto usual_guide = generator != nullptr ? generator->traits.default_guide : "nc";
  const bool would_be_idle = generator != nullptr && generator->traits.changes_seeds &&
                             !generator->traits.takes_guidance && !root.has("guide");
  const auto default_guide = opaque_model() != nullptr || would_be_idle ? "none" : usual_guide;
  auto& options = root.table("guide");
  if (generator != nullptr && !root.has("guide") && opaque_model() == nullptr)
    options.prefer(&generator->traits.default_guide_options);
  guide_ = read(options, default_guide, neurons_, profile_);
  if (guide_ && guide_->reads_encoder)
    options.reject("name", "does not look at the model, so it is only a measure");
  // It is the default measure too, where its mistakes would be reported a second time.
  Problems of_guide;
  Options again{options.resolved(), "", of_guide};
  if (criteria().make(again, default_guide, domain.defaults, layouts_of(models_, guide_.neurons)) &&
      of_guide.empty()) {
    guide_options_ = again.resolved();
  }
  if (options.given("label"))
    guide_options_.put("label", Value{options.text("label", {}, "its name in tables")});
}

const Model* CriterionReader::opaque_model() const {
  const auto found =
      std::ranges::find_if(models_, [](const auto& model) { return model->graph.is_opaque(); });
  return found != models_.end() ? found->get() : nullptr;
}

CriterionReader::ProfileChoice CriterionReader::read_profile(Options& options) const {
  auto splits = domain_.splits.names();
  if (!contains(splits, "train")) splits.emplace_back("train");  // refused once it is needed
  return {&options, options.choice("split", "train", splits, "what criteria are calibrated on"),
          options.integer_or("all", "count", {}, kAtLeastOne, "its first so many inputs")};
}

ProfileSet CriterionReader::load(const ProfileChoice& choice) {
  const auto splits = domain_.splits.names();
  if (!contains(splits, choice.split)) {
    if (!splits.empty())
      choice.options->reject("split", "the domain has no such split; it has " + join(splits, ", "));
    return {};
  }
  const auto data = domain_.splits.load(choice.split, root_.problems());
  if (!data) return {};
  const std::size_t count = choice.count.value_or(data->size());
  if (count > data->size() && domain_.stand_ins.data_file) {
    notes_.push_back(fmt::format("The stand-in {} split has only {} inputs to profile, not {}.",
                                 choice.split, data->size(), count));
  } else if (count > data->size()) {
    choice.options->reject("count", "the {} split has only {}; lower it, or write \"all\"",
                           choice.split, data->size());
  }
  return {choice.split, data, std::min(count, data->size())};
}

CriterionSetup CriterionReader::read(Options& options, const std::string& fallback,
                                     const NeuronChoice& neurons, const ProfileChoice& profile) {
  constexpr std::size_t kMostTraced = std::size_t{1} << 28U;
  const auto own = neurons_for(options, fallback, domain_, models_, neurons);
  auto layouts = layouts_of(models_, own);
  CriterionSetup setup{criteria().make(options, fallback, domain_.defaults, layouts), own};
  if (!setup) return setup;
  if (setup->reads_encoder) {
    setup.neurons = {.encoder = Encoder::read(options.table("encoder"), domain_.space)};
    if (!setup.neurons.encoder) return {};
    layouts = layouts_of(models_, setup.neurons);
  }
  if (const auto* opaque = opaque_model(); opaque != nullptr && setup->needs_hidden_layers) {
    options.reject("name", "needs the neurons of {}, which gives only its answers", opaque->name);
    return {};
  }
  for (const auto model : setup->without_items) {
    notes_.push_back(fmt::format("{} has no items under {}, which neither guides nor measures it.",
                                 models_[model]->name,
                                 *options.resolved().find("name")->as<std::string>()));
  }
  setup.criterion =
      pool_.try_emplace(to_inline_toml(options.resolved()), setup.criterion).first->second;
  if (!setup->profiled) return setup;
  setup.profile = load(profile);
  for (const auto& layout : layouts) {
    const auto width = setup->traced.neurons(layout).size();
    if (width * setup.profile.count <= kMostTraced) continue;
    options.reject("layers",
                   "would keep {} neurons of {} inputs, over 2^28 values; "
                   "name fewer layers or lower profile.count",
                   width, setup.profile.count);
  }
  return setup;
}

std::vector<Measure> CriterionReader::read_measures() {
  root_.supply(
      "measure",
      Value{opaque_model() != nullptr && !guide_ ? Value::Array{} : Value::Array{guide_options_}});
  std::vector<Measure> measures;
  bool profiled = guide_ && guide_->profiled;
  for (auto* options : root_.tables("measure")) {
    const auto neurons =
        options->has("neurons") ? NeuronChoice::read(options->table("neurons"), models_) : neurons_;
    const auto profile =
        options->has("profile") ? read_profile(options->table("profile")) : profile_;
    Measure measure{.setup = read(*options, "nc", neurons, profile)};
    const auto label = default_label(options->help());
    if (label == "none")
      options->reject("name", "measures nothing; for no measures, write measure = []");
    measure.label = options->text("label", label, "its name in tables");
    measure.by_layer = options->flag("by_layer", false, "record each layer's coverage too");
    if (!measure.setup) continue;
    if (measure.label.empty() || measure.label.find_first_of("/\n") != std::string::npos) {
      options->reject("label", "must be one line of text without a slash");
    } else if (contains(measures, measure.label, &Measure::label)) {
      options->reject("label", "another measure has that label; give this one its own");
    }
    if (measure.by_layer && !measure.setup->layered) {
      options->reject("by_layer",
                      "this criterion pools its layers; write a measure for each, with `layers`");
    }
    if (options->has("profile") && !measure.setup->profiled)
      options->reject("profile", "this criterion needs none");
    profiled = profiled || (measure.setup->profiled && !options->has("profile"));
    measures.push_back(std::move(measure));
  }
  if (!profiled && (profile_.count || profile_.split != "train")) {
    notes_.emplace_back(kIdleProfile);
  }
  return measures;
}

}  // namespace dxrun
