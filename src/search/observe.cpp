#include "search/observe.hpp"

#include <algorithm>

namespace dxrun {
namespace {

constexpr std::size_t kMostHeldInputs = 512;
constexpr std::size_t kMostHeldNeurons = 1 << 18;

// The coverages that count the same things as neurons, and those neurons on the inputs at hand.
struct Viewpoint {
  const NeuronMap* neurons;
  std::vector<std::size_t> coverages;
  std::vector<Activations> held;
};

bool same_neurons(const NeuronMap& a, const NeuronMap& b) {
  return a.elements == b.elements && a.hashes_input == b.hashes_input && a.encoder == b.encoder &&
         std::ranges::equal(a.sources, b.sources);
}

}  // namespace

void observe_inputs(Evaluator& evaluator, const Models& one,
                    std::span<const ModelCoverage* const> coverages, std::size_t count,
                    const LabelledInputs& fill, const Observer& visit,
                    const std::function<void(const Reader&)>& also) {
  if (coverages.empty() && !also) return;
  std::vector<Viewpoint> views;
  std::size_t neurons = 0;
  for (std::size_t coverage = 0; coverage < coverages.size(); ++coverage) {
    const auto& map = *coverages[coverage]->neurons;
    auto view =
        std::ranges::find_if(views, [&](const auto& v) { return same_neurons(*v.neurons, map); });
    if (view == views.end()) {
      view = views.insert(view, {&map});
      neurons += map.layout.size();
    }
    view->coverages.push_back(coverage);
  }
  const auto most = std::clamp<std::size_t>(kMostHeldNeurons / std::max<std::size_t>(neurons, 1), 1,
                                            kMostHeldInputs);
  for (auto& view : views) view.held.resize(most);

  std::vector<Observation> observations(most);
  std::vector<const Activations*> finite;
  const auto show = [&](const Viewpoint& view, std::size_t first, std::size_t size) {
    finite.clear();
    for (const auto& activations : std::span{view.held}.first(size)) {
      if (activations.finite) finite.push_back(&activations);
    }
    for (const auto coverage : view.coverages) {
      const auto out = std::span{observations}.first(finite.size());
      for (auto& observation : out) observation.clear();
      coverages[coverage]->suite->observe_each(finite, out);
      for (std::size_t i = 0, next = 0; i < size; ++i)
        visit(first + i, coverage, view.held[i].finite ? &out[next++] : nullptr);
    }
  };
  std::vector<int> labels(evaluator.slots());
  const auto fill_slot = [&](std::size_t input, std::span<float> values) {
    labels[input % labels.size()] = fill(input, values);
  };
  evaluate_all(evaluator, one, count, fill_slot, [&](std::size_t input, const Reader& reader) {
    if (also) also(reader);
    const auto place = input % most;
    for (auto& view : views) {
      reader.activations(0, *view.neurons, view.held[place]);
      view.held[place].label = labels[reader.slot];
      if (place + 1 == most || input + 1 == count) show(view, input - place, place + 1);
    }
  });
}

void observe_all(BatcherCache& batchers, const std::shared_ptr<const Model>& model,
                 std::span<const ModelCoverage> coverages, const Dataset& inputs,
                 const std::function<void(std::size_t, std::size_t, const Observation&)>& visit) {
  const Models one{model};
  const auto all = to_vector(coverages, [](const ModelCoverage& coverage) { return &coverage; });
  observe_inputs(
      batchers.batcher(one).evaluator(), one, all, inputs.size(),
      [&](std::size_t row, std::span<float> input) {
        inputs.read(row, input);
        return class_label(*model, inputs, row);
      },
      [&](std::size_t row, std::size_t coverage, const Observation* seen) {
        if (seen != nullptr) visit(row, coverage, *seen);
      });
}

}  // namespace dxrun
