#include "engine/measuring/observing_evaluator.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <stdexcept>

#include <boost/serialization/map.hpp>

#include "base/build.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"
#include "data/catalogue/catalogue.hpp"
#include "parallel/serialize.hpp"

namespace dxrun {
namespace {

// An input's key picks a few of so many files. It takes the first that is free, or else replaces
// the oldest. That bounds the folder.
constexpr std::size_t kFilesTried = 8;
constexpr std::size_t kObservationFiles = 16384;
constexpr std::size_t kMostObservationBytes = 500'000;

std::uint64_t passes_computed = 0;
bool caches_observations = true;

// Forward only, on a batcher's evaluator.
class CountingEvaluator : public Evaluator {
 public:
  explicit CountingEvaluator(std::shared_ptr<Batcher> batcher) : batcher_{std::move(batcher)} {}

  std::size_t slots() const final { return inner_.slots(); }
  TensorId answer_of(const Graph& graph) const final { return inner_.answer_of(graph); }
  float float_noise() const final { return inner_.float_noise(); }

  void forward(std::span<const std::span<const float>> inputs) override {
    passes_computed += inputs.size();
    inner_.forward(inputs);
  }
  void read(std::size_t slot, int model, TensorId tensor, std::span<float> values) override {
    inner_.read(slot, model, tensor, values);
  }
  ChannelSummary summarise(std::size_t slot, int model, TensorId tensor, int channel) override {
    return inner_.summarise(slot, model, tensor, channel);
  }
  void backward(std::span<const GradientRequest> /*requests*/) final {
    throw std::logic_error{"a measure asked for a gradient"};
  }

 protected:
  Evaluator& inner() { return inner_; }

 private:
  std::shared_ptr<Batcher> batcher_;
  Evaluator& inner_ = batcher_->evaluator();
};

// A graph's hash reads all its weights, so it is taken once for each model.
std::string key_of_passes(const Backend& backend, const std::shared_ptr<const Model>& model) {
  static std::map<std::weak_ptr<const Model>, std::string, std::owner_less<>> graph_hashes;
  auto& of_graph = graph_hashes[model];
  if (of_graph.empty()) of_graph = model->graph.content_hash();
  Sha256 hash;
  hash.add(build().source_hash).add(backend.name()).add(backend.identity());
  // The graph of a model that only ONNX Runtime runs holds none of its weights.
  return hash.add(model->sha256).add(model->definition).add(of_graph).hex();
}

// It has one slot, so no other input can have a bearing on what it stores.
class CachingEvaluator final : public CountingEvaluator {
 public:
  // It runs that one of the batcher's models.
  CachingEvaluator(const std::shared_ptr<Batcher>& batcher, int model, const Backend& backend)
      : CountingEvaluator{batcher},
        model_{model},
        graph_{batcher->models()[model]->graph},
        model_key_{key_of_passes(backend, batcher->models()[model])} {}
  CachingEvaluator(const CachingEvaluator&) = delete;
  CachingEvaluator& operator=(const CachingEvaluator&) = delete;
  ~CachingEvaluator() override { store(); }

  void forward(std::span<const std::span<const float>> inputs) override {
    store();
    input_.assign(inputs.front().begin(), inputs.front().end());
    key_ = Sha256{}.add(model_key_).add(input_).hex();
    is_computed_ = false;
    load();
  }

  // Stores what `read_parts` reads about an input that the batcher's evaluator has just run.
  void keep(std::span<const std::span<const float>> inputs,
            const std::function<void()>& read_parts) {
    forward(inputs);
    is_computed_ = true;
    read_parts();
    store();
  }

  void read(std::size_t slot, int /*model*/, TensorId tensor, std::span<float> values) override {
    if (tensor == 0) return read_input(values);
    const auto& known = part(tensor, /*summarised=*/false, [&] {
      CountingEvaluator::read(slot, model_, tensor, values);
      return std::vector<float>(values.begin(), values.end());
    });
    std::ranges::copy(known, values.begin());
  }

  ChannelSummary summarise(std::size_t slot, int /*model*/, TensorId tensor, int channel) override {
    const auto& known = part(tensor, /*summarised=*/true, [&] {
      std::vector<float> all;
      for (int i = 0; i < graph_[tensor].shape.channels; ++i) {
        const auto [mean, low, high] = CountingEvaluator::summarise(slot, model_, tensor, i);
        all.insert(all.end(), {mean, low, high});
      }
      return all;
    });
    const auto first = 3 * static_cast<std::size_t>(channel);
    return {known[first], known[first + 1], known[first + 2]};
  }

 private:
  using Parts = std::map<std::pair<TensorId, bool>, std::vector<float>>;

  // An input has its channels innermost, and a tensor is read with them outermost.
  void read_input(std::span<float> values) const {
    const auto shape = graph_[0].shape;
    const auto channels = static_cast<std::size_t>(shape.channels);
    for (std::size_t channel = 0; channel < channels; ++channel) {
      for (std::size_t place = 0; place < shape.area(); ++place)
        values[(channel * shape.area()) + place] = input_[(place * channels) + channel];
    }
  }

  template <class Read>
  const std::vector<float>& part(TensorId tensor, bool summarised, Read read_from_pass) {
    const std::pair name{tensor, summarised};
    if (const auto found = parts_.find(name); found != parts_.end()) return found->second;
    if (!is_computed_) {
      const std::span<const float> input{input_};
      CountingEvaluator::forward({&input, 1});
      is_computed_ = true;
    }
    return parts_.emplace(name, read_from_pass()).first->second;
  }

  // A file starts with this, which tells both another input's file and a damaged one.
  std::string checksum(std::string_view content) const {
    return Sha256{}.add(key_).add(content).hex();
  }

  void load() {
    parts_.clear();
    std::vector<std::pair<fs::file_time_type, fs::path>> taken;
    for (std::size_t i = 0; i < kFilesTried; ++i) {
      const auto number = std::stoul(key_.substr(8 * i, 8), nullptr, 16) % kObservationFiles;
      file_ = cache_folder() / "observations" / std::to_string(number);
      if (!is_present(file_)) return;
      Bytes bytes;
      Problems{}.attempt([&] { bytes = read_file(file_, kMostObservationBytes); });
      const auto content = std::string_view{bytes}.substr(std::min(key_.size(), bytes.size()));
      if (bytes.starts_with(checksum(content))) {
        parts_ = unpack<Parts>(content);
        return;
      }
      std::error_code unknown;
      taken.emplace_back(fs::last_write_time(file_, unknown), file_);
    }
    file_ = std::ranges::min(taken).second;
  }

  // It does not wait for the disk, which can take as long as a pass.
  void store() noexcept {
    if (!std::exchange(is_computed_, false)) return;
    try {
      const auto content = pack(parts_);
      if (key_.size() + content.size() > kMostObservationBytes) return;
      const PendingFile pending{file_};
      write_file(pending.temporary(), checksum(content) + content);
      fs::rename(pending.temporary(), file_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it only costs a later pass
    }
  }

  int model_;
  const Graph& graph_;
  std::string model_key_;

  // These describe the input of the last call of forward().
  std::vector<float> input_;
  std::string key_;
  fs::path file_;
  Parts parts_;
  bool is_computed_ = false;
};

class SeedEvaluator final : public CountingEvaluator {
 public:
  SeedEvaluator(BatcherCache& batchers, const Trial& trial)
      : CountingEvaluator{batchers.share(trial.models)}, models_{trial.models} {
    std::map<std::string, NeuronChoice> choices;
    for (const auto& measure : trial.measuring.measures)
      choices.emplace(measure.setup.neurons.text(), measure.setup.neurons);
    for (int model = 0; model < std::ssize(models_); ++model) {
      caches_.emplace_back(batchers.share(models_), model, batchers.backend());
      auto& maps = maps_.emplace_back();
      for (const auto& [text, choice] : choices) maps.emplace_back(models_[model]->graph, choice);
    }
  }

  // These passes are the search's own, and are counted there.
  void forward(std::span<const std::span<const float>> inputs) override {
    inner().forward(inputs);
    for (std::size_t model = 0; model < models_.size(); ++model) {
      caches_[model].keep(inputs, [&] {
        const Models one{models_[model]};
        const Reader reader{caches_[model], one, 0};
        std::vector<Scores> scores;
        reader.scores(scores);
        Activations activations;
        for (const auto& map : maps_[model]) reader.activations(0, map, activations);
      });
    }
  }

 private:
  Models models_;
  std::deque<CachingEvaluator> caches_;
  std::vector<std::vector<NeuronMap>> maps_;
};

}  // namespace

bool caches_observations_of(const Backend& backend, const std::shared_ptr<const Model>& model) {
  return caches_observations && is_large(*model) && backend.batch_size({model}) == 1;
}

std::unique_ptr<Evaluator> observing_evaluator(BatcherCache& batchers,
                                               const std::shared_ptr<const Model>& model,
                                               Recurs recurs) {
  auto batcher = batchers.share({model});
  if (recurs == Recurs::kYes && caches_observations_of(batchers.backend(), model))
    return std::make_unique<CachingEvaluator>(batcher, 0, batchers.backend());
  return std::make_unique<CountingEvaluator>(std::move(batcher));
}

bool observes_while_searching(const Trial& trial, const Backend& backend) {
  return !trial.method.generator->traits.changes_seeds && !trial.measuring.measures.empty() &&
         std::ranges::all_of(trial.models,
                             std::bind_front(caches_observations_of, std::cref(backend)));
}

std::shared_ptr<Batcher> observing_batcher(BatcherCache& batchers, const Trial& trial) {
  return std::make_shared<Batcher>(trial.models, std::make_unique<SeedEvaluator>(batchers, trial));
}

bool is_large(const Model& model) {
  constexpr std::size_t kLeastMultiplyAdds = 100'000'000;
  return model.graph.multiply_adds() >= kLeastMultiplyAdds;
}

std::uint64_t observing_passes() { return passes_computed; }

void stop_caching_observations() { caches_observations = false; }

}  // namespace dxrun
