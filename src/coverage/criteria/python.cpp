// A criterion that is a Python class. python/dxrun/plug_in.py is the other side of these calls.
#include "base/text.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"
#include "coverage/gauge.hpp"

namespace dxrun {
namespace {

template <class Number>
std::string_view view_of(std::span<const Number> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

std::shared_ptr<const PythonObject> calibrated(const PythonObject& own_class,
                                               const Subject& subject, const LayerChoice& traced) {
  const auto layers = to_vector(subject.layout.layers, [](const NeuronLayer& layer) {
    return Value{Value::Entries{{"layer", Value{layer.name}},
                                {"kind", Value{layer.kind()}},
                                {"first", Value{static_cast<std::int64_t>(layer.first)}},
                                {"neurons", Value{static_cast<std::int64_t>(layer.size)}}}};
  });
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
  return own_class.make("gauge",
                        {"layers = " + to_inline_toml(Value{layers}), view_of<double>(ranges),
                         view_of<float>(traces), view_of<std::int64_t>(predicted)});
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
    const auto slopes = from_bytes<float>(
        own_->call("steer", {view_of<std::size_t>({&item, 1}), view_of<float>(now.values)}));
    double linearised = 0;
    for (std::size_t neuron = 0; neuron < slopes.size(); ++neuron) {
      if (slopes[neuron] != 0) linearised += push(neuron, slopes[neuron], now, terms);
    }
    return linearised;
  }

 private:
  std::shared_ptr<const PythonObject> own_;
  std::size_t items_;
  bool steers_;
  Traits traits_;
};

}  // namespace

std::unique_ptr<Criterion> make_python(Options& options, const Layouts& layouts) {
  const auto own =
      read_python_class(options, "observe", {"label", "by_layer", "neurons", "profile"});
  Traits traits;
  const auto read_traits = [&] {
    const auto attribute = [&](std::string_view name) { return own->call("attribute", {name}); };
    if (const auto layers = attribute("traced"); !layers.empty()) {
      traits.traced.names = split(layers, '\n');
      LayerChoice::check(options, "class", traits.traced, layouts);
    }
    traits.profiled = attribute("profiled") == "1" || !traits.traced.names.empty();
    traits.layered = attribute("layered") != "0";
    traits.scores_inputs = attribute("surprise") == "1";
    // One that is profiled is tried when its profile is made, which is also before any search.
    for (const auto& layout : traits.profiled ? Layouts{} : layouts) calibrated(*own, {layout}, {});
  };
  if (!own || !options.problems().attempt(read_traits, options.prefix("file"))) return nullptr;
  return gauged_by<PythonGauge>(traits, own, traits);
}

}  // namespace dxrun
