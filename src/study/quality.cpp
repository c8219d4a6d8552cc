#include "study/quality.hpp"

#include <cmath>

#include <fmt/format.h>

#include "search/reader.hpp"

namespace dxrun {

Row quality_of(const Backend& backend, const std::shared_ptr<const Model>& model,
               const Dataset& data) {
  std::vector<std::size_t> rows;
  double mean = 0;
  for (std::size_t row = 0; row < data.size(); ++row) {
    if (std::isnan(data.value(row))) continue;
    rows.push_back(row);
    mean += data.value(row);
  }
  if (rows.empty() || !model->graph.output().fits_labels()) return {};
  const auto count = static_cast<double>(rows.size());
  mean /= count;
  const Models one{model};
  std::vector<Scores> scores;
  double correct = 0;
  double error = 0;
  double spread = 0;
  evaluate_all(
      *backend.make_evaluator(one), one, rows.size(),
      [&](std::size_t i, std::span<float> input) { data.read(rows[i], input); },
      [&](std::size_t i, const Reader& reader) {
        reader.scores(scores);
        const double truth = data.value(rows[i]);
        if (predicted_class(scores.front()) == truth) ++correct;
        error += std::pow(scores.front().front() - truth, 2);
        spread += std::pow(mean - truth, 2);
      });
  if (!model->graph.output().has_classes())
    return {{"mse", error / count}, {"mse_of_mean", spread / count}};
  return {{"accuracy", 100 * correct / count}};
}

std::string quality_title(const Model& model, const Dataset& data, const std::string& split) {
  const auto* measure = !model.graph.output().has_classes()
                            ? "mean squared error, and that of always answering the mean,"
                            : "accuracy in percent";
  return fmt::format("{} on the {} {} of the {} split",
                     data.labelled() && model.graph.output().fits_labels() ? measure : "no labels",
                     data.size(), data.space().traits().row, split);
}

}  // namespace dxrun
