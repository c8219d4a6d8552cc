#include "study/gate/layer_noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>

#include "backend/backend.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"
#include "model/onnx/file.hpp"
#include "model/onnx/layers/layer_pairs.hpp"
#include "model/onnx/layers/layer_weights.hpp"
#include "model/onnx/runner.hpp"

namespace dxrun {
namespace {

using onnx::FileLayer;

template <class Action>
auto with_file_of(const Model& model, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError{"the inner tensors of {} cannot be read: {}", model.name, error.what()};
  }
}

// One of the two models, with its file's layers and its own preprocessing.
class LayeredModel {
 public:
  explicit LayeredModel(const Model& of)
      : model{of},
        document{with_file_of(of, [&] { return onnx::read_document(of.binding->file).document; })},
        layers{onnx::layers_of(document, output())} {
    const Models alone{preprocessing_of(of)};
    if (!of.binding->text) preprocessing_ = choose_backend("auto", alone).make_evaluator(alone);
  }

  const std::string& output() const { return document.outputs.at(model.binding->output).name; }

  std::size_t last_layer() const {
    const auto named = onnx::float_name(output());
    for (auto i = layers.size(); i-- > 0;) {
      if (layers[i].aliases.contains(named)) return i;
    }
    return layers.size() - 1;
  }

  onnx::Runner exposing(const std::vector<std::size_t>& chosen) const {
    const auto tensors = to_vector(chosen, [&](std::size_t i) { return layers[i].tensor; });
    return with_file_of(model,
                        [&] { return onnx::Runner::exposing(*model.binding, document, tensors); });
  }

  onnx::Reply run(onnx::Runner& runner, std::span<const float> row) {
    if (!preprocessing_) return with_file_of(model, [&] { return runner.run(row); });
    const auto tensor = model.graph.preprocessed();
    std::vector<float> input(model.graph[tensor].shape.size());
    preprocessing_->forward({&row, 1});
    preprocessing_->read(0, 0, tensor, input);
    runner.restore_cells(row, input);
    return with_file_of(model, [&] { return runner.run(input); });
  }

  // The real numbers of one input. A file that fixes a larger batch has been given copies of it.
  std::optional<onnx::Tensor> real_values(std::size_t layer, onnx::Tensor tensor) const {
    const auto& scale = layers[layer].scale;
    const bool is_real = onnx::is_real(tensor.type);
    if (!tensor.floats || (!is_real && !scale && !layers[layer].inputs.empty())) return {};
    const std::span values{*tensor.floats};
    if (const auto batch = model.binding->batch; batch > 1) {
      const auto each = values.size() / batch;
      if (tensor.rank() == 0 || tensor.dims[0] % batch != 0 ||
          !std::ranges::equal(std::as_bytes(values.subspan(each)),
                              std::as_bytes(values.first(values.size() - each))))
        return {};
      tensor.dims[0] /= batch;
    }
    // A converter may merge the leading axes, but another last axis means another order.
    std::erase(tensor.dims, 1);
    if (tensor.rank() > 0 && tensor.size() > 0)
      tensor.dims = {tensor.size() / tensor.dims.back(), tensor.dims.back()};
    if (is_real || !scale) return tensor;
    tensor.floats = std::make_shared<const std::vector<float>>(to_vector(
        *tensor.floats, [&](float value) { return (value - scale->zero) * scale->step; }));
    return tensor;
  }

  LayerNumbers numbers_of(const FileLayer& layer) const {
    if (layer.is_quantised || onnx::has_integer_weights(document, layer))
      return LayerNumbers::kIntegers;
    const auto is_half = [](const auto& stored) {
      return stored.second.type == onnx::Type::kFloat16 ||
             stored.second.type == onnx::Type::kBfloat16;
    };
    return std::ranges::any_of(document.initializers, is_half) ? LayerNumbers::kHalves
                                                               : LayerNumbers::kSingles;
  }

  const Model& model;
  onnx::Document document;
  std::vector<FileLayer> layers;

 private:
  std::unique_ptr<Evaluator> preprocessing_;  // null for texts
};

// The sums of one pair of tensors. It is unusable once their shapes have differed.
struct PairMeter {
  RoundingMeter rounding;
  SignalToNoise sums;
  float lowest = INFINITY;
  float highest = -INFINITY;
  bool is_usable = true;

  void add(std::span<const float> reference, std::span<const float> copy) {
    is_usable = is_usable && reference.size() == copy.size() && !reference.empty();
    if (!is_usable) return;
    sums.add(reference, copy);
    rounding.add(reference);
    for (const float value : reference) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
  }

  void add(const std::optional<onnx::Tensor>& reference, const std::optional<onnx::Tensor>& copy) {
    if (reference && copy && reference->dims == copy->dims) {
      add(std::span{*reference->floats}.first(reference->size()),
          std::span{*copy->floats}.first(copy->size()));
    } else {
      is_usable = false;
    }
  }

  void write_to(LayerNoise& layer) const {
    if (!is_usable) return;
    layer.snr = sums.snr();
    layer.not_finite = sums.percent_not_finite();
    layer.gain = sums.gain();
    layer.snr_after_gain = sums.snr_after_gain();
    layer.lowest = lowest;
    layer.highest = highest;
    layer.rounding = rounding.loss();
  }
};

// The types of a layer's operators, without those in `left_out`.
std::string operators_text(const FileLayer& layer, const std::vector<std::string>& left_out = {}) {
  auto types = to_vector(layer.operators, onnx::float_type);
  std::erase_if(types, [&](const std::string& type) { return contains(left_out, type); });
  return join(types, ", ");
}

bool differ_in_operators(const FileLayer& ours, const FileLayer& theirs,
                         const std::vector<std::string>& left_out) {
  return operators_text(ours, left_out) != operators_text(theirs, left_out);
}

// Stored numbers are compared only where no folding can have changed them unseen.
void compare_stored(const LayeredModel& reference, const FileLayer& ours, const LayeredModel& copy,
                    const FileLayer& theirs, LayerNoise& layer) {
  const auto scales = [](const FileLayer& one) {
    return contains(one.operators, "Mul", onnx::float_type) ||
           contains(one.operators, "Div", onnx::float_type);
  };
  if (scales(ours) == scales(theirs)) {
    layer.weight_snr = snr_between(onnx::weights_of(reference.document, ours),
                                   onnx::weights_of(copy.document, theirs));
  }
  const auto own = onnx::constants_of(reference.document, ours);
  const auto other = onnx::constants_of(copy.document, theirs);
  if (own.size() != other.size() || differ_in_operators(ours, theirs, {"Relu"})) return;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const double snr = snr_between(own[i].values, other[i].values);
    if (std::isnan(snr) || snr >= layer.constant_snr) continue;
    layer.constant = own[i].name;
    layer.constant_snr = snr;
  }
}

LayerNoise describe_pair(const LayeredModel& reference, std::size_t own, const LayeredModel& copy,
                         std::size_t other) {
  const auto& ours = reference.layers[own];
  const auto& theirs = copy.layers[other];
  LayerNoise layer{ours.name.empty() ? ours.tensor : ours.name, ours.tensor, ours.kind,
                   ours.kind == FileLayer::kInput ? LayerPlace::kInput : LayerPlace::kInner,
                   std::min(reference.numbers_of(ours), copy.numbers_of(theirs))};
  layer.reference_operators = operators_text(ours);
  layer.copy_operators = operators_text(theirs);
  std::vector<std::string> folded{"Add", "BatchNormalization", "Gemm", "MatMul"};
  if (!theirs.roundings.empty()) folded.insert(folded.end(), {"Clip", "Relu"});
  layer.has_other_operators = differ_in_operators(ours, theirs, folded);
  layer.node = theirs.name;
  for (const auto& next : copy.layers) {
    if (contains(next.inputs, other) && !next.name.empty()) layer.readers.push_back(next.name);
  }
  return layer;
}

// Lists the compared layers in order, and links each to the nearest compared ones before it.
class LayerLinker {
 public:
  explicit LayerLinker(std::size_t count) : nearest_(count), is_compared_(count) {}

  void skip(std::size_t own, std::span<const std::size_t> inputs) {
    for (const auto input : inputs)
      nearest_[own].insert(nearest_[input].begin(), nearest_[input].end());
  }

  void add(std::size_t own, std::span<const std::size_t> inputs, LayerNoise layer) {
    skip(own, inputs);
    layer.inputs = to_vector(std::exchange(nearest_[own], {layers.size()}));
    layer.follows_unpaired =
        std::ranges::any_of(inputs, [&](std::size_t input) { return !is_compared_[input]; });
    is_compared_[own] = true;
    layers.push_back(std::move(layer));
  }

  std::vector<LayerNoise> layers;

 private:
  std::vector<std::set<std::size_t>> nearest_;
  std::vector<bool> is_compared_;
};

// Runs both files on one input at a time, and keeps only sums.
class LayerMeasurement {
 public:
  LayerMeasurement(const Model& reference, const Model& copy) : reference_{reference}, copy_{copy} {
    const auto pairs =
        onnx::pair_layers(reference_.document, reference_.layers, copy_.document, copy_.layers);
    for (std::size_t own = 0; own < pairs.size(); ++own) {
      const auto& other = pairs[own];
      if (!other) continue;
      ours_.push_back(own);
      theirs_.push_back(*other);
      meters_.push_back({RoundingMeter{copy_.layers[*other].roundings}});
    }
  }

  void run(const Trial& trial, std::span<const std::uint32_t> rows, JobInput& root) {
    auto reference = reference_.exposing(ours_);
    auto copy = copy_.exposing(theirs_);
    auto shipped = copy_.exposing({});
    for (const auto row : rows) {
      root.serve();
      const auto input = trial.method.space.decode(trial.data->encoded(row));
      auto ours = reference_.run(reference, input);
      const auto theirs = copy_.run(copy, input);
      for (std::size_t i = 0; i < meters_.size(); ++i) {
        meters_[i].add(reference_.real_values(ours_[i], ours.tensors[i]),
                       copy_.real_values(theirs_[i], theirs.tensors[i]));
      }
      auto output = copy_.run(shipped, input).values;
      output_.add(ours.values, output);
      exposed_.add(ours.values, theirs.values);
      for (auto* values : {&ours.values, &output})
        std::ranges::sort(*values, [](float a, float b) { return std::strong_order(a, b) < 0; });
      sorted_.add(ours.values, output);
    }
  }

  NoiseProfile profile() const {
    NoiseProfile profile{.exposed_snr = exposed_.sums.snr(), .sorted_snr = sorted_.sums.snr()};
    const auto count = reference_.layers.size();
    LayerLinker linker{count + 1};
    for (std::size_t own = 0; own < count; ++own) {
      const auto& ours = reference_.layers[own];
      const std::size_t pair = std::ranges::find(ours_, own) - ours_.begin();
      if (pair == ours_.size() || !meters_[pair].is_usable) {
        linker.skip(own, ours.inputs);
        continue;
      }
      auto layer = describe_pair(reference_, own, copy_, theirs_[pair]);
      meters_[pair].write_to(layer);
      compare_stored(reference_, ours, copy_, copy_.layers[theirs_[pair]], layer);
      linker.add(own, ours.inputs, std::move(layer));
      if (ours.has_weights()) ++profile.paired_weighted;
    }
    linker.add(count, std::array{reference_.last_layer()}, output_layer());
    profile.layers = std::move(linker.layers);
    profile.reference_weighted = std::ranges::count_if(reference_.layers, &FileLayer::has_weights);
    profile.copy_weighted = std::ranges::count_if(copy_.layers, &FileLayer::has_weights);
    const auto is_tree = [](const FileLayer& one) { return one.kind.starts_with("TreeEnsemble"); };
    profile.has_trees = std::ranges::any_of(reference_.layers, is_tree) ||
                        std::ranges::any_of(copy_.layers, is_tree);
    return profile;
  }

 private:
  LayerNoise output_layer() const {
    auto layer = describe_pair(reference_, reference_.last_layer(), copy_, copy_.last_layer());
    layer.name = "output";
    layer.tensor = reference_.output();
    layer.place = LayerPlace::kOutput;
    layer.has_other_operators |= layer.kind != copy_.layers[copy_.last_layer()].kind;
    output_.write_to(layer);
    return layer;
  }

  LayeredModel reference_;
  LayeredModel copy_;
  std::vector<std::size_t> ours_;  // these three are by pair
  std::vector<std::size_t> theirs_;
  std::vector<PairMeter> meters_;
  PairMeter output_{RoundingMeter{{}}};
  PairMeter exposed_{RoundingMeter{{}}};
  PairMeter sorted_{RoundingMeter{{}}};
};

}  // namespace

double NoiseProfile::snr_before(const LayerNoise& layer) const {
  double lowest = kNoValue;
  for (const auto input : layer.inputs) lowest = std::fmin(lowest, layers[input].snr);
  return lowest;
}

NoiseProfile measure_layers(const Trial& trial, std::span<const std::uint32_t> rows,
                            JobInput& root) {
  // Both files are decoded, and open in ONNX Runtime, beside the gate's own sessions.
  constexpr std::uintmax_t kMostBytes = 1U << 30U;
  if (rows.empty()) throw InputError{"there is no input to compare the layers on"};
  for (const auto& model : trial.models) {
    if (!model->binding || model->binding->python)
      throw InputError{"layers are compared between ONNX files, and {} is not run from one",
                       model->name};
    std::error_code missing;
    if (fs::file_size(model->binding->file, missing) > kMostBytes && !missing)
      throw InputError{"the file of {} is past the 1 GiB up to which layers are compared",
                       model->name};
  }
  LayerMeasurement measurement{*trial.models.front(), *trial.models.back()};
  measurement.run(trial, rows, root);
  auto profile = measurement.profile();
  profile.inputs = rows.size();
  return profile;
}

}  // namespace dxrun
