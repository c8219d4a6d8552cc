// MaXplore's questions: how much of each layer do generated inputs take past its bounds?

#include <algorithm>

#include "study/analysis/suites.hpp"
#include "study/arms/arm_results.hpp"
#include "study/arms/requirements.hpp"
#include "study/replication/claims.hpp"

namespace dxrun {
namespace {

struct Exceedance {
  std::size_t inputs = 0;
  std::size_t past_bound = 0;  // of those that aimed at one element
  std::size_t carried = 0;     // of those, also past a bound in a later layer
  std::vector<Sample> shares;  // [layer][input or seed]
};

class ExceedanceMeter {
 public:
  ExceedanceMeter(StudyContext& context, const TrialResult& result)
      : trial_{result.trial},
        one_{trial_.models.front()},
        evaluator_{context.engine.batchers().batcher(one_).evaluator()},
        coverage_{context.engine.calibrations().start(trial_.measuring.measures.front().setup,
                                                      one_.front())},
        layers_{coverage_.neurons->layout.layers} {
    while (bounds_.size() < coverage_.neurons->layout.size())
      bounds_.push_back(coverage_.suite->linear_constraints(bounds_.size(), {}).front().bound);
  }

  const std::vector<NeuronLayer>& layers() const { return layers_; }

  Exceedance measure(std::span<const RawInput> raw_inputs, bool by_seed) {
    Exceedance out{.shares = std::vector<Sample>(layers_.size())};
    for (auto first = raw_inputs.begin(); first != raw_inputs.end();) {
      const auto end = std::find_if(first, raw_inputs.end(),
                                    [&](const auto& one) { return one.seed != first->seed; });
      const auto shares = of_one_seed({first, end}, out);
      for (std::size_t layer = 0; layer < layers_.size() && !shares[layer].empty(); ++layer) {
        const auto own = by_seed ? Sample{mean(shares[layer])} : shares[layer];
        out.shares[layer].insert(out.shares[layer].end(), own.begin(), own.end());
      }
      first = end;
    }
    return out;
  }

 private:
  // As in the author's code, each seed raises the bounds, for itself and all later ones.
  std::vector<Sample> of_one_seed(std::span<const RawInput> raw_inputs, Exceedance& out) {
    std::vector<Sample> shares(layers_.size());
    Activations now;
    evaluate_all(
        evaluator_, one_, 1 + raw_inputs.size(),
        [&](std::size_t i, std::span<float> input) {
          if (i == 0) return trial_.data->read(raw_inputs.front().seed, input);
          std::ranges::copy(raw_inputs[i - 1].input, input.begin());
        },
        [&](std::size_t i, const Reader& reader) {
          reader.activations(0, *coverage_.neurons, now);
          if (i == 0) {
            for (std::size_t n = 0; n < bounds_.size(); ++n)
              bounds_[n] = std::max<double>(bounds_[n], now.values[n]);
            return;
          }
          ++out.inputs;
          const auto aim = raw_inputs[i - 1].aim;
          if (aim >= 0 && !(now.values.at(aim) > bounds_[aim])) return;
          bool later = false;
          for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
            std::size_t count = 0;
            for (auto n = layers_[layer].first; n < layers_[layer].end(); ++n)
              count += now.values[n] > bounds_[n] ? 1 : 0;
            shares[layer].push_back(ratio(count, layers_[layer].size));
            later = later || (layer > 0 && count > 0);
          }
          out.past_bound += aim >= 0 ? 1 : 0;
          out.carried += aim >= 0 && later ? 1 : 0;
        });
    return shares;
  }

  const Trial& trial_;
  Models one_;
  Evaluator& evaluator_;
  ModelCoverage coverage_;
  std::vector<NeuronLayer> layers_;
  std::vector<double> bounds_;
};

class ExceedanceStudy final : public Study {
 public:
  explicit ExceedanceStudy(Options& options)
      : by_seed_{options.flag("by_seed", false, "take the mean over each seed's inputs first")} {}

  void prepare(Experiment& experiment, Options& options) const override {
    require_of_arms(experiment, options, "measure",
                    "layer_snac as its first measure, on elements from the first layer on",
                    [](const Arm& arm) {
                      return !arm.measures.empty() && arm.measures.front().setup->per_input &&
                             arm.measures.front().setup.neurons.elements;
                    });
  }

  bool reads_raw_inputs() const override { return true; }

  std::vector<Table> run(StudyContext& context) const override {
    const auto& experiment = context.experiment;
    auto trials = experiment.trials();
    for (auto& trial : trials) trial.method.keeps_raw_inputs = true;
    const auto results = context.engine.run(std::move(trials));
    Table table{"exceedance",
                "Median share of a layer's elements past their bounds",
                {"In the trial's first model, by inputs as the search saw them. inputs: those "
                 "generated, or the findings."}};
    Table elements{"elements",
                   "Elements that were driven past their bound",
                   {"carried: a later layer passed a bound too."}};
    Table detail{"shares", "Each share"};
    Row label;
    for (const auto& group : by_arm(experiment, results, {"generator.mode"})) {
      std::vector<Exceedance> runs;
      std::vector<NeuronLayer> layers;
      for (const auto& result : group.trials) {
        ExceedanceMeter meter{context, result};
        layers = meter.layers();
        runs.push_back(meter.measure(result.raw_inputs, by_seed_));
      }
      for (std::size_t layer = 0; layer < layers.size(); ++layer) {
        const Row keys{{"layer", layers[layer].name}};
        const auto medians =
            sample_over(runs, [&](const Exceedance& one) { return median(one.shares[layer]); });
        label = group.label + keys;
        table.add(label + Row{{"inputs", mean(sample_over(runs, &Exceedance::inputs))}} +
                  compared_columns(group.arm, "share", medians));
        for (const auto& one : runs) {
          for (const double share : one.shares[layer])
            detail.add(Row{{"arm", group.arm.name}} + keys + Row{{"share", share}});
        }
      }
      if (group.arm.setting("generator.form") != "one") continue;
      for (const auto& [name, count] :
           {std::pair{"past_bound", &Exceedance::past_bound}, {"carried", &Exceedance::carried}}) {
        elements.add(group.label + Row{{"quantity", name}} +
                     compared_columns(group.arm, "elements", sample_over(runs, count)));
      }
    }
    finish_table(table, experiment, label, "share");
    elements.hints = {{"compared", "elements"}};
    detail.hints = {{"detail", 1}, {"box", "share"}, {"keys", "arm"}, {"panels", "layer"}};
    std::vector tables{table};
    for (const auto& more : {elements, detail}) {
      if (more.rows() > 0) tables.push_back(more);
    }
    return tables;
  }

 private:
  bool by_seed_;
};

}  // namespace

std::unique_ptr<Study> make_exceedance(Options& options) {
  return std::make_unique<ExceedanceStudy>(options);
}

}  // namespace dxrun
