#include "backend/text_evaluator.hpp"

#include <list>

#include "backend/channel_summary.hpp"
#include "model/text/text_model.hpp"
#include "model/text/token_graphs.hpp"

namespace dxrun {
namespace {

// One model, on the text of the last pass.
class TextNetwork {
 public:
  explicit TextNetwork(std::shared_ptr<const Model> model) : model_{std::move(model)} {}

  void forward(std::span<const float> text, const EvaluatorFactory& make) {
    const auto& graphs = *model_->graph.token_graphs();
    const auto& ports = graphs.ports();
    const auto tokens = ports.tokens_of(text);
    turn_to(graphs.layout_of(tokens), make);
    auto ids = tokens.ids;
    ids.resize(ports.length(tokens), ports.tokenizer->padding_id().value_or(0));
    embeddings_.clear();
    for (const auto id : ids)
      std::ranges::copy(embedding_of(model_->graph, id), std::back_inserter(embeddings_));
    const std::span<const float> input{embeddings_};
    current().evaluator->forward({&input, 1});
    held_ = -1;
  }

  void read(TensorId tensor, std::span<float> values) {
    const auto own = view_of(tensor);
    if (own.area == 1 && own.usual == 1) return current().evaluator->read(0, 0, own.id, values);
    const auto all = values_of(own);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = all[own.element(i)];
  }

  ChannelSummary summarise(TensorId tensor, int channel) {
    const auto own = view_of(tensor);
    if (own.tokens == own.area) return current().evaluator->summarise(0, 0, own.id, channel);
    return summary_of_channel(values_of(own).subspan(channel * own.area, own.tokens));
  }

  void backward(std::span<const Term> objective, std::span<float> gradient) {
    std::vector<Term> terms;
    for (const auto& term : objective) {
      const auto own = view_of(term.tensor);
      if (term.element) {
        terms.push_back({0, own.id, static_cast<int>(own.element(term.index)), term.weight, true});
      } else if (own.tokens == own.area) {
        terms.push_back({0, own.id, term.index, term.weight});
      } else {
        for (std::size_t token = 0; token < own.tokens; ++token) {
          terms.push_back({0, own.id, static_cast<int>((term.index * own.area) + token),
                           term.weight / static_cast<float>(own.tokens), true});
        }
      }
    }
    const GradientRequest request{terms, gradient};
    current().evaluator->backward({&request, 1});
  }

 private:
  struct Instance {
    TokenGraphs::Layout layout;
    std::vector<TensorId> ids;
    std::shared_ptr<const Model> model;
    std::unique_ptr<Evaluator> evaluator;
  };

  // One of the model's tensors, in the graph for this text.
  struct TensorView {
    TensorId id;
    std::size_t usual;   // places of a channel in the model's own graph
    std::size_t area;    // and in this one
    std::size_t tokens;  // those of the latter that are no padding

    std::size_t element(std::size_t usual_element) const {
      const auto place = usual > 1 ? usual_element % usual * (tokens - 1) / (usual - 1) : 0;
      return (usual_element / usual * area) + place;
    }
  };

  Instance& current() { return instances_.front(); }

  // Each instance holds constants, such as its positions, so only the recent ones are kept.
  void turn_to(TokenGraphs::Layout layout, const EvaluatorFactory& make) {
    constexpr std::size_t kMostTokensKept = 8192;
    const auto found = std::ranges::find(instances_, layout, &Instance::layout);
    if (found != instances_.begin()) current().evaluator->forget();
    if (found != instances_.end()) return instances_.splice(instances_.begin(), instances_, found);
    auto [graph, ids] = model_->graph.token_graphs()->instance(model_->graph, layout);
    const auto model = std::make_shared<const Model>(Model{.graph = std::move(graph)});
    instances_.push_front({std::move(layout), std::move(ids), model, make({model})});
    std::size_t kept = 0;
    instances_.remove_if([&](const Instance& one) {
      kept += one.layout.first.front().size();
      return kept > kMostTokensKept && one.model != model;
    });
  }

  TensorView view_of(TensorId tensor) {
    const auto& [layout, ids, model, evaluator] = current();
    const auto& node = model_->graph[tensor];
    const auto id = ids[tensor];
    if (id < 0 || model->graph[id].shape.channels != node.shape.channels) {
      throw InputError{"{}: the neurons of \"{}\" change with the length of the text", model_->name,
                       node.name};
    }
    const auto area = model->graph[id].shape.area();
    return {id, node.shape.area(), area,
            area == layout.first.front().size() ? layout.second : area};
  }

  std::span<const float> values_of(const TensorView& tensor) {
    if (std::exchange(held_, tensor.id) != tensor.id) {
      values_.resize(current().model->graph[tensor.id].shape.size());
      current().evaluator->read(0, 0, tensor.id, values_);
    }
    return values_;
  }

  std::shared_ptr<const Model> model_;
  std::list<Instance> instances_;  // the last used first
  std::vector<float> embeddings_;
  TensorId held_ = -1;  // in `values_`
  std::vector<float> values_;
};

class TextEvaluator final : public Evaluator {
 public:
  TextEvaluator(Models models, EvaluatorFactory make)
      : models_{std::move(models)},
        make_{std::move(make)},
        networks_(models_.begin(), models_.end()) {}

  std::size_t slots() const override { return 1; }
  float float_noise() const override { return noise_among(models_); }

  void forward(std::span<const std::span<const float>> inputs) override {
    if (inputs.empty() || inputs.front().empty()) return;
    text_.assign(inputs.front().begin(), inputs.front().end());
    for (std::size_t model = 0; model < models_.size(); ++model) {
      Problems problems;
      problems.attempt([&] { networks_[model].forward(text_, make_); },
                       models_[model]->name + ": ");
      problems.throw_if_any();
    }
  }

  void read(std::size_t /*slot*/, int model, TensorId tensor, std::span<float> values) override {
    if (tensor > 0) return networks_[model].read(tensor, values);
    std::ranges::copy(text_, values.begin());
  }

  ChannelSummary summarise(std::size_t /*slot*/, int model, TensorId tensor, int channel) override {
    return networks_[model].summarise(tensor, channel);
  }

  void backward(std::span<const GradientRequest> requests) override {
    if (requests.empty() || requests.front().gradient.empty()) return;
    const auto [objective, gradient] = requests.front();
    const auto starts = gradient_starts(models_, text_);
    if (gradient.size() != starts.back())
      throw std::logic_error{"a gradient by a text must have the size of its embeddings"};
    std::ranges::fill(gradient, 0.0F);
    for (int model = 0; model < std::ssize(models_); ++model) {
      std::vector<Term> terms{objective.begin(), objective.end()};
      std::erase_if(terms, [&](const Term& term) { return term.model != model; });
      if (terms.empty()) continue;
      networks_[model].backward(terms,
                                gradient.subspan(starts[model], starts[model + 1] - starts[model]));
    }
  }

 private:
  Models models_;
  EvaluatorFactory make_;
  std::vector<TextNetwork> networks_;
  std::vector<float> text_;
};

}  // namespace

std::unique_ptr<Evaluator> make_text_evaluator(const Models& models, EvaluatorFactory make) {
  return std::make_unique<TextEvaluator>(models, std::move(make));
}

}  // namespace dxrun
