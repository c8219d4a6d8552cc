// A criterion that is a Python class. python/dxrun/worker/criteria.py is the other side.
#include "coverage/criteria/python.hpp"

#include <unordered_map>

#include "base/text.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"
#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

std::shared_ptr<const PythonObject> calibrated(const PythonObject& own_class,
                                               const Subject& subject, const LayerChoice& traced) {
  std::vector<double> ranges;
  std::vector<float> traces;
  std::vector<std::int64_t> predicted;
  if (const auto* profile = subject.profile) {
    for (std::size_t i = 0; i < subject.layout.size(); ++i)
      ranges.insert(ranges.end(), {profile->low(i), profile->high(i), profile->deviation(i)});
    const auto neurons = traced.neurons(subject.layout);
    for (std::size_t label = 0; !neurons.empty() && label < profile->classes(); ++label) {
      const auto values = profile->traces(neurons, label);
      traces.insert(traces.end(), values.begin(), values.end());
      predicted.resize(traces.size() / neurons.size(), static_cast<std::int64_t>(label));
    }
  }
  return own_class.make("adapt",
                        {"criteria", layers_for_python(subject.layout), view_of<double>(ranges),
                         view_of<float>(traces), view_of<std::int64_t>(predicted)});
}

NeuronTerms nonzero_slopes(const Bytes& packed) {
  NeuronTerms terms;
  for (std::size_t neuron = 0; const float slope : from_bytes<float>(packed)) {
    if (slope != 0) terms.push_back({neuron, slope});
    ++neuron;
  }
  return terms;
}

double push_all(const NeuronTerms& slopes, const Activations& now, NeuronTerms& terms) {
  double linearised = 0;
  for (const auto& slope : slopes) linearised += push(slope.neuron, slope.weight, now, terms);
  return linearised;
}

class PythonGauge final : public Gauge {
 public:
  PythonGauge(const Subject& subject, const std::shared_ptr<const PythonObject>& own_class,
              const Traits& traits)
      : own_{calibrated(*own_class, subject, traits.traced)},
        items_{from_bytes<std::size_t>(own_->call("items")).front()},
        steers_{own_class->call("attribute", {"steer"}) == "1"},
        traits_{traits} {}

  std::size_t items() const override { return items_; }

  void observe(const Activations& activations, Observation& out) const override {
    const auto* const one = &activations;
    observe_each({&one, 1}, {&out, 1});
  }

  void observe_each(std::span<const Activations* const> inputs,
                    std::span<Observation> out) const override {
    if (inputs.empty()) return;
    Bytes values;
    for (const auto* input : inputs) values += view_of<float>(input->values);
    for (const auto place : from_bytes<std::size_t>(own_->call("observe", {values})))
      out[place / items_].items.push_back(place % items_);
    if (!traits_.scores_inputs) return;
    for (std::size_t i = 0;
         const double score : from_bytes<double>(own_->call("surprise", {values})))
      out[i++].surprise = score;
  }

  double steer(std::size_t item, const Activations& now, NeuronTerms& terms) const override {
    if (!steers_) {
      if (traits_.layered) return push(item / (items_ / now.values.size()), 1, now, terms);
      throw InputError{"a Python criterion with `layered = False` needs a method `steer` to guide"};
    }
    if (const auto known = fixed_slopes_.find(item); known != fixed_slopes_.end())
      return push_all(known->second, now, terms);
    const auto answer = own_->call_for_parts(
        "steer", {view_of<std::size_t>({&item, 1}), view_of<float>(now.values)});
    const auto slopes = nonzero_slopes(answer.at(0));
    if (answer.at(1).empty() && slopes.size() <= kMostSlopesKept) fixed_slopes_[item] = slopes;
    return push_all(slopes, now, terms);
  }

 private:
  static constexpr std::size_t kMostSlopesKept = 64;

  std::shared_ptr<const PythonObject> own_;
  std::size_t items_;
  bool steers_;
  Traits traits_;
  // By item, where the class gave them without a look at the input.
  mutable std::unordered_map<std::size_t, NeuronTerms> fixed_slopes_;
};

// The class gets all of a suite's inputs for each score.
class PythonSuite final : public Suite {
 public:
  PythonSuite(const Subject& subject, const std::shared_ptr<const PythonObject>& own_class,
              const Traits& traits)
      : own_{calibrated(*own_class, subject, traits.traced)},
        steers_{own_class->call("attribute", {"steer"}) == "1"} {}

  std::unique_ptr<Suite> branch() const override { return std::make_unique<PythonSuite>(*this); }
  void observe(const Activations& activations, Observation& out) const override {
    out.record = activations.values;
  }
  void add(const Observation& observation) override {
    inputs_ += view_of<float>(observation.record);
    score_.reset();
  }
  Score score() const override {
    if (!score_) score_ = from_bytes<double>(own_->call("score", {inputs_})).at(0);
    return {*score_};
  }
  std::size_t bytes() const override { return inputs_.size(); }

  double steer(const Goal& /*goal*/, const Activations& now, NeuronTerms& terms) const override {
    if (!steers_)
      throw InputError{"a Python criterion that scores a suite needs `steer` to guide a gradient"};
    if (inputs_.empty()) return 0;
    return push_all(nonzero_slopes(own_->call("steer", {inputs_, view_of<float>(now.values)})), now,
                    terms);
  }

 private:
  std::shared_ptr<const PythonObject> own_;
  bool steers_;
  Bytes inputs_;
  mutable std::optional<double> score_ = 0;
};

}  // namespace

std::string layers_for_python(const NeuronLayout& layout) {
  const auto layers = to_vector(layout.layers, [](const NeuronLayer& layer) {
    return toml_table({{"layer", layer.name},
                       {"kind", std::string{layer.kind()}},
                       {"first", static_cast<std::int64_t>(layer.first)},
                       {"neurons", static_cast<std::int64_t>(layer.size)}});
  });
  return "layers = " + to_inline_toml(Value{layers});
}

std::unique_ptr<Criterion> make_python(Options& options, const Layouts& layouts) {
  const auto own =
      read_python_class(options, "observe score", {"label", "by_layer", "neurons", "profile"});
  Traits traits;
  const auto read_traits = [&] {
    const auto attribute = [&](std::string_view name) { return own->call("attribute", {name}); };
    own->call("accepts", {"1"});
    if (const auto layers = attribute("traced"); !layers.empty()) {
      traits.traced.names = split(layers, '\n');
      LayerChoice::check(options, "class", traits.traced, layouts);
    }
    traits.profiled = attribute("profiled") == "1" || !traits.traced.names.empty();
    const bool has_items = attribute("observe") == "1";
    traits.kind = has_items ? Traits::Kind::kItems : Traits::Kind::kCount;
    traits.goals_add_up = has_items;
    traits.layered = has_items && attribute("layered") != "0";
    traits.scores_inputs = has_items && attribute("surprise") == "1";
    // One that is profiled is tried when its profile is made, which is also before any search.
    for (const auto& layout : traits.profiled ? Layouts{} : layouts) calibrated(*own, {layout}, {});
  };
  if (!own || !options.problems().attempt(read_traits, options.prefix("file"))) return nullptr;
  if (traits.kind == Traits::Kind::kCount) return criterion_of<PythonSuite>(traits, own, traits);
  return gauged_by<PythonGauge>(traits, own, traits);
}

}  // namespace dxrun
