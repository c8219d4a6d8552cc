// No option is ignored: another value changes what a search does, or the run says that it cannot.
#include <algorithm>
#include <bit>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fmt/format.h>

#include "base/text.hpp"
#include "config/toml.hpp"
#include "data/words.hpp"
#include "experiment/study.hpp"
#include "study/registry.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

using Settings = std::vector<std::string>;

// Sums up a hash of all that it is asked about. A silent one lets each search run to its limits.
class WatchingOracle final : public Oracle {
 public:
  explicit WatchingOracle(bool silent)
      : Oracle{test::make(oracles(), "name = 'changed'", OracleContext{})->comparison},
        silent_{silent} {}

  Verdict judge(const Case& at_hand) const override {
    std::uint64_t hash = 0;
    for (const float score : at_hand.scores.front())
      hash = (hash * 1'000'003) + std::bit_cast<std::uint32_t>(score);
    seen += hash;
    Verdict verdict;
    for (std::size_t model = 0; !silent_ && model < at_hand.scores.size(); ++model)
      verdict |= classes_differ(std::vector{at_hand.scores[model], at_hand.of_seed[model]}, 0);
    return verdict;
  }
  bool compares_models() const override { return false; }

  mutable std::uint64_t seen = 0;

 private:
  bool silent_;
};

// Three models that differ, on 120 images of 6x6 or on as many rows of 36 features.
// If `accurate`, they give most training inputs their label.
class OptionBench {
 public:
  OptionBench(bool table, bool accurate) : accurate_{accurate} {
    Rng rng{5};
    std::string images{"\0\0\x08\x03\0\0\0\x78\0\0\0\x06\0\0\0\x06", 16};
    while (images.size() < 16 + (120 * 36)) images += static_cast<char>(40 + rng.below(176));
    write_file(folder_ / "x", images);
    std::string labels(120, '\1');
    for (std::size_t i = 0; accurate && i < labels.size(); i += 12) labels[i] = '\2';
    write_file(folder_ / "y", std::string{"\0\0\x08\x01\0\0\0\x78", 8} + labels);
    const auto model = fmt::format(
        "{{mean = {}, std = 0.1, layers = [{}, {{name = 'hidden', type = 'dense', units = 10, "
        "activation = 'relu'}}, "
        "{{name = 'logits', type = 'dense', units = 6}}, {{name = 'softmax', type = 'softmax'}}]}}",
        table ? "0.5, unit = 255" : "0.5",
        table ? "{name = 'first', type = 'dense', units = 8, activation = 'relu'}"
              : "{name = 'first', type = 'conv', filters = 3, size = 3, activation = 'relu'}, "
                "{name = 'flat', type = 'flatten'}");
    document_ = parse_toml(
        fmt::format("seeds.count = 16\nround_size = 4\nmeasure = []\n[domain]\ninput = {{{0}}}\n"
                    "splits.train = {{{1} = 'x', labels = 'y', rows = [0, 100]}}\n"
                    "splits.test = {{{1} = 'x', rows = [100, 120]}}\nmodels = [{2}, {2}, {2}]",
                    table ? "rules = [{scale = 255, low = 40, high = 215, integer = true}]"
                          : "height = 6, width = 6",
                    table ? "table" : "images", model),
        folder_ / "x.toml");
  }

  // Nothing where it is refused.
  std::optional<Experiment> load(const Settings& settings) const {
    Problems problems;
    auto experiment = load_experiment("", document_, settings, studies(), problems);
    return problems.empty() ? std::optional{std::move(experiment)} : std::nullopt;
  }

  std::string behaviour(Experiment& experiment) const {
    for (std::uint64_t index = 0; auto& model : experiment.domain->models) {
      auto drawn = *test::with_random_weights(model->graph, Rng{index++});
      drawn.graph[drawn.graph.weighted()[1]].bias.back() = -100;  // a dead neuron
      if (accurate_) drawn.graph[drawn.graph.weighted()[2]].bias[1] += 3;
      model = std::make_shared<const Model>(std::move(drawn));
    }
    Journal journal{folder_ / "journal", {"identity"}, false};
    WorkQueue queue{test::world(), {}, &journal};
    experiment.validities.train(queue, *experiment.domain);
    std::vector trials(2, experiment.trials().front());
    const std::array oracles{std::make_shared<WatchingOracle>(false),
                             std::make_shared<WatchingOracle>(true)};
    for (std::size_t i = 0; i < 2; ++i) trials[i].method.oracle = oracles[i];
    Engine engine{queue, lanes_backend()};
    auto text = std::string{};
    for (const auto& result : engine.run(trials)) {
      const auto& tally = result.tally;
      text += fmt::format("{} {} {} {} {} {} {} ", oracles[result.index]->seen, tally.passes,
                          tally.found, tally.valid, tally.l1, result.guided_in_all().covered,
                          result.guided_in_all().total);
    }
    if (const auto& validity = trials.front().method.validity)
      text += fmt::format("{}", validity->strangeness(std::vector(36, 99.0F), {}));
    journal.remove();
    return text;
  }

 private:
  bool accurate_;
  test::TemporaryFolder folder_;
  Value document_;
};

// Most are refused for any one option, which costs little.
Settings other_values(const Value& value) {
  if (value.as<bool>() != nullptr) return {*value.as<bool>() ? "false" : "true"};
  if (value.as<double>() != nullptr) return {"0.01", "0.3", "1e-9", "0.0", "1.5", "1000.0"};
  if (value.as<std::int64_t>() != nullptr) return {"1", "2", "3", "20"};
  if (value.as<Value::Array>() != nullptr) return {"['first']", "['weights']", "['rotate']"};
  return {"released", "margin", "own", "probabilities", "topk",  "raise",  "1",    "0.02",
          "uniform",  "linf",   "dlr", "neurons",       "seeds", "random", "sweep"};
}

// Under these a search is short, and reaches every part of its generator.
std::string usual_options(const std::string& name) {
  const std::map<std::string, std::string> options{
      {"auto", "passes = 40"},
      {"smallest", "passes = 30"},
      {"square", "passes = 30"},
      {"apgd", "max_steps = 10"},
      {"adapt", "passes = 24, step = 1, max_distance = 2"},
      {"deeptest", "passes = 12, tries = 4, beta = 0.05"},
      {"deephunter", "iterations = 24, mutants = 4, alpha = 0.1, beta = 0.05, strategy = 'random'"},
      {"deepxplore", "step = 0.02, max_steps = 8, lambda2 = 1"},
      {"dlfuzz", "max_distance = 1, min_gain = 0, max_entries = 4"},
      {"maxplore", "step = 0.02, max_steps = 4"},
      {"tensorfuzz", "max_steps = 30, mutations = 4"},
      {"concolic", "max_steps = 4"},
      {"fairness", "max_steps = 120, samples = 8, spread = 0.2"},
      {"pgd", "max_steps = 6, epsilon = 0.1"},
      {"random", "step = 0.1, max_steps = 10"},
      {"occl", "height = 4, width = 4"},
      {"blackout", "height = 4, width = 4"},
      {"nc", "threshold = 0.7"},
      {"kmnc", "sections = 30"},
      {"lsc", "upper = 50, by_class = false"},
      {"mdsc", "upper = 30, buckets = 30"},
      {"light", "gain = 10"},
      {"autoencoder", "epochs = 2, false_alarms = 0.5"},
      {"gan", "epochs = 2, false_alarms = 0.5"}};
  return fmt::format("{{name = '{}'{}}}", name,
                     options.contains(name) ? ", " + options.at(name) : "");
}

// Nothing where the two do not go together.
std::optional<Settings> ignored_options(const std::string& generator, const std::string& kind,
                                        const std::string& partner) {
  // lscd and risk read their layers only where a model agrees with the labels of its profile.
  const OptionBench bench{generator == "fairness" || partner == "features",
                          partner == "lscd" || partner == "risk"};
  Settings settings{"generator=" + usual_options(generator), "guide=" + usual_options("nc"),
                    kind + "=" + usual_options(partner)};
  // The usual radius of 8 grey levels would hide what some options do.
  if (kind != "constraint" && generator != "apgd" && generator != "square" &&
      generator != "fairness")
    settings.emplace_back("constraint={name='none'}");
  auto usual = bench.load(settings);
  if (!usual) return std::nullopt;
  const auto behaviour = bench.behaviour(*usual);
  Settings ignored;
  for (const std::string& table : {std::string{"generator"}, kind}) {
    for (const auto& [key, value] : usual->arms.front().settings.find(table)->entries()) {
      const auto path = fmt::format("{}.{}", table, key);
      const auto is_heeded = [&](const std::string& other) {
        auto changed = settings;
        changed.push_back(fmt::format("{}={}", path, other));
        auto experiment = bench.load(changed);
        if (!experiment) return false;
        const auto notes = join(experiment->notes, " ");
        return notes.find(path + " has no effect") != std::string::npos ||
               notes.find("The " + table + " has no effect where") != std::string::npos ||
               bench.behaviour(*experiment) != behaviour;
      };
      if (key != "name" && std::ranges::none_of(other_values(value), is_heeded))
        ignored.push_back(path);
    }
  }
  return ignored;
}

template <class Registry>
Settings names_in(const Registry& registry) {
  Settings names;
  for (const auto& plug_in : registry.plug_ins) names.push_back(plug_in.name);
  return names;
}

// The generators are divided into two halves, so that two processes can share the work.
void check_options_with_all_partners(std::size_t half) {
  const auto [kind, partners] = GENERATE(std::pair{"constraint", names_in(constraints())},
                                         std::pair{"guide", names_in(criteria())},
                                         std::pair{"validity", names_in(validities())});
  for (std::size_t place = 0; const auto& generator : names_in(generators())) {
    if (place++ % 2 != half) continue;
    // These need a user's file, or a tokenizer.
    if (matches_any({"python", "imported", "deepwordbug", "pwws", "random_words"}, generator))
      continue;
    int pairs = 0;
    for (const auto& partner : partners) {
      const auto ignored = ignored_options(generator, kind, partner);
      if (!ignored) continue;
      ++pairs;
      CAPTURE(generator, partner, *ignored);
      CHECK(ignored->empty());
    }
    CAPTURE(generator, kind);
    CHECK(pairs >= (generator == "apgd" || generator == "square" ? 1 : 3));
  }
}

}  // namespace

TEST_CASE("each option has an effect or is said to have none: even generators", "[slow][even]") {
  check_options_with_all_partners(0);
}

TEST_CASE("each option has an effect or is said to have none: odd generators", "[slow][odd]") {
  check_options_with_all_partners(1);
}

}  // namespace dxrun
