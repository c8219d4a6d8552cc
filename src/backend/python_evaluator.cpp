#include "backend/python_evaluator.hpp"

#include <map>

#include "backend/channel_summary.hpp"
#include "config/toml.hpp"
#include "model/onnx/runner.hpp"
#include "model/python_model.hpp"

namespace dxrun {
namespace {

// Which of the module's tensors the graph's stand for, and how its output gives scores.
std::string reading_of(const Model& model) {
  const auto& [graph, binding] = std::tie(model.graph, *model.binding);
  Value::Array layers;
  for (auto id = graph.preprocessed() + 1; id < graph.scores(); ++id)
    layers.push_back(Value{graph[id].name});
  auto table = toml_table({{"layers", layers},
                           {"output", binding.python->outputs.at(binding.output)},
                           {"kind", std::string{graph.output().name()}},
                           {"probabilities", binding.form.probabilities}});
  if (binding.output_index) table.put("index", Value{*binding.output_index});
  return to_toml(table);
}

class PythonEvaluator final : public Evaluator {
 public:
  PythonEvaluator(std::shared_ptr<const Model> model, std::unique_ptr<Evaluator> head)
      : model_{std::move(model)}, head_{std::move(head)}, slots_(head_->slots()) {}

  std::size_t slots() const override { return slots_.size(); }

  void forward(std::span<const std::span<const float>> inputs) override {
    head_->forward(inputs);
    std::vector<float> values(model_->graph[given_].shape.size());
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      if (inputs[slot].empty()) continue;
      head_->read(slot, 0, given_, values);
      slots_[slot] = {to_bytes(onnx::with_channels_last(values, channels_))};
    }
  }

  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override {
    if (tensor <= given_) return head_->read(slot, model, tensor, values);
    std::ranges::copy(fetch(slot, tensor), values.begin());
  }

  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override {
    if (tensor <= given_) return head_->summarise(slot, model, tensor, channel);
    const auto area = model_->graph[tensor].shape.area();
    return summary_of_channel(std::span{fetch(slot, tensor)}.subspan(channel * area, area));
  }

  void backward(std::span<const GradientRequest> requests) override {
    std::vector<std::vector<Term>> terms(requests.size());
    std::vector<GradientRequest> of_head(requests.size());
    for (std::size_t slot = 0; slot < requests.size(); ++slot) {
      if (requests[slot].gradient.empty()) continue;
      const auto slopes = gradient(slot, requests[slot].objective);
      const auto area = slopes.size() / channels_;
      for (std::size_t i = 0; i < slopes.size(); ++i) {
        terms[slot].push_back(
            {0, given_, static_cast<int>(i), slopes[(i % area * channels_) + (i / area)], true});
      }
      of_head[slot] = {terms[slot], requests[slot].gradient};
    }
    head_->backward(of_head);
  }

 private:
  struct Slot {
    Bytes input;  // as the module takes it
    std::map<TensorId, std::vector<float>> tensors;
  };
  struct PackedTerm {
    int tensor;
    int index;
    float weight;
    int element;
  };

  const PythonObject& object() const { return *model_->binding->python->object; }

  const std::vector<float>& fetch(std::size_t slot, TensorId tensor) {
    auto& [input, tensors] = slots_[slot];
    if (!tensors.contains(tensor)) {
      tensors[tensor] = from_bytes<float>(
          object().call("read", {reading_, std::to_string(tensor - given_ - 1), input}));
      if (tensors[tensor].size() != model_->graph[tensor].shape.size())
        throw InputError{model_->name + ": gives more values for some inputs than for others"};
    }
    return tensors[tensor];
  }

  std::vector<float> gradient(std::size_t slot, std::span<const Term> objective) const {
    std::vector<PackedTerm> packed;
    for (const auto& term : objective)
      packed.push_back({term.tensor - given_ - 1, term.index, term.weight, term.element ? 1 : 0});
    return from_bytes<float>(
        object().call("gradient", {reading_, to_bytes(packed), slots_[slot].input}));
  }

  std::shared_ptr<const Model> model_;
  std::unique_ptr<Evaluator> head_;
  std::vector<Slot> slots_;
  TensorId given_ = model_->graph.preprocessed();
  std::size_t channels_ = std::max(model_->binding->last_channels, 1);
  std::string reading_ = reading_of(*model_);
};

}  // namespace

std::unique_ptr<Evaluator> make_python_evaluator(std::shared_ptr<const Model> model,
                                                 std::unique_ptr<Evaluator> head) {
  return std::make_unique<PythonEvaluator>(std::move(model), std::move(head));
}

}  // namespace dxrun
