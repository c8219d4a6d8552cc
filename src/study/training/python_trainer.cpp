#include "study/training/python_trainer.hpp"

#include "backend/backend.hpp"
#include "config/python_class.hpp"
#include "config/toml.hpp"
#include "model/onnx/runner.hpp"
#include "model/python_model.hpp"
#include "search/reader.hpp"

namespace dxrun {
namespace {

// As the model's file takes them: preprocessed, or as a table's own cells.
PackedRows rows_for(const Model& model, const Dataset& data) {
  const auto& binding = model.binding;
  PackedRows rows;
  if (binding && binding->features && !binding->is_standardised) {
    std::vector<float> held(data.shape().size());
    for (std::size_t row = 0; row < data.size(); ++row) {
      data.read(row, held);
      for (std::size_t i = 0; i < held.size(); ++i)
        rows.add((*binding->features)[i].value_of(held[i]));
    }
    return rows;
  }
  const Models head{preprocessing_of(model)};
  evaluate_all(
      *choose_backend("auto", head).make_evaluator(head), head, data.size(),
      [&](std::size_t row, std::span<float> input) { data.read(row, input); },
      [&](std::size_t /*row*/, const Reader& reader) {
        const auto values = reader.values_of(0, model.graph.preprocessed());
        rows.values += to_bytes(
            onnx::with_channels_last(values, binding ? std::max(binding->last_channels, 1) : 1));
      });
  return rows;
}

Value::Array shape_taken(const Model& model) {
  const auto& binding = model.binding;
  const auto& dims = binding && binding->inputs.size() == 1
                         ? binding->inputs.front().dims
                         : model.graph[model.graph.preprocessed()].dims;
  return extents_of(std::span{dims}.subspan(dims.size() > 1 ? 1 : 0));
}

void require_same_start(const TrainingJob& job, const Dataset& tests, std::span<const int> theirs) {
  constexpr double kMostDiffering = 0.02;  // near-ties may fall either way
  const auto ours = predictions(*job.backend, job.start, tests);
  std::size_t differing = 0;
  for (std::size_t row = 0; row < ours.size(); ++row) differing += ours[row] != theirs[row] ? 1 : 0;
  if (differing <= 1 || ratio(differing, ours.size()) <= kMostDiffering) return;
  throw InputError{
      "before any training, study.train's copy of {} gives {} of {} inputs another class",
      job.start.name, differing, ours.size()};
}

}  // namespace

std::vector<std::vector<int>> train_in_python(const PythonObject& trainer, const TrainingJob& job,
                                              const Dataset& tests) {
  const auto data = job.data.build();
  const auto labels =
      to_vector(indices_below(data.size()), [&](auto row) { return data.label(row); });
  const auto facts = toml_table({{"model", job.start.name},
                                 {"shape", shape_taken(job.start)},
                                 {"epochs", static_cast<std::int64_t>(job.recipe.epochs)}});
  const auto training = rows_for(job.start, data);
  const auto tested = rows_for(job.start, tests);
  const auto classes = from_bytes<int>(trainer.call(
      "retrain",
      {to_toml(facts), to_bytes(std::vector{job.order.key()}), to_bytes(labels), training.values,
       training.numbers, training.texts, tested.values, tested.numbers, tested.texts}));
  std::vector<std::vector<int>> by_epoch;
  for (std::span left{classes}; !left.empty(); left = left.subspan(tests.size()))
    by_epoch.emplace_back(left.begin(), left.begin() + static_cast<std::ptrdiff_t>(tests.size()));
  require_same_start(job, tests, by_epoch.at(0));
  return by_epoch;
}

}  // namespace dxrun
