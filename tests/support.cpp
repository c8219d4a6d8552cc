#include "support.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "backend/backend.hpp"
#include "config/toml.hpp"

namespace dxrun::test {

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "dxrun-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error{last_system_error()};
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Value table_of(const std::string& keys) {
  return *parse_toml("table = {" + keys + "}", "test").find("table");
}

Method method_of(const std::string& generator, const std::string& constraint,
                 const std::string& guide, Shape shape, std::size_t models) {
  Method method{{shape}};
  method.guide = {make(criteria(), guide, Layouts{})};
  Problems problems;
  Options options{table_of(generator), "", problems};
  const std::shared_ptr made =
      generators().make(options, {}, {}, {.models = models, .space = {shape}});
  method.generator = made;
  method.constraint =
      make(constraints(), constraint, ConstraintContext{{shape}, made->traits.mode});
  made->prepare(options, {*method.constraint, method.guide.criterion.get()});
  options.finish();
  problems.throw_if_any();
  method.oracle = make(oracles(), "name = 'disagree'", OracleContext{});

  return method;
}

std::shared_ptr<const Model> with_random_weights(Graph graph, Rng rng) {
  initialise_weights(graph, rng);
  for (const auto id : graph.weighted()) {
    for (auto& bias : graph[id].bias) bias = rng.uniform(-0.1F, 0.1F);
  }
  return std::make_shared<const Model>(Model{.name = "random", .graph = std::move(graph)});
}

std::vector<float> random_input(Shape shape, Rng& rng) {
  std::vector<float> input(shape.size());
  for (auto& value : input) value = static_cast<float>(rng.below(256));
  return input;
}

Trial small_trial(const std::string& generator, const std::string& constraint,
                  const std::string& guide) {
  constexpr Shape kShape{1, 8, 8};
  Graph graph{kShape};
  graph.divide(255);
  graph.conv("conv", 3, {{3, 1, 1, 1}, {3, 1, 1, 1}});
  graph.relu();
  graph.mark_layer("conv");
  graph.max_pool({{2, 2}, {2, 2}});
  graph.mark_layer("pool");
  graph.flatten();
  graph.dense("hidden", 40);
  graph.relu();
  graph.mark_layer("hidden");
  graph.dense("logits", 4);
  graph.mark_layer("logits");
  graph.softmax();
  graph.mark_layer("softmax");

  Trial trial{
      .arm = "test", .method = method_of(generator, constraint, guide, kShape), .rng = Rng{7}};
  Rng rng{3};
  auto base = *with_random_weights(graph, rng);
  // Equal logits on one random image let the others fall into different classes.
  const auto evaluator = lanes_backend().make_evaluator({std::make_shared<const Model>(base)});
  const auto typical = random_input(kShape, rng);
  evaluator->forward(std::vector<std::span<const float>>{typical});
  for (int label = 0; auto& bias : base.graph[graph.scores()].bias) {
    bias -= evaluator->summarise(0, 0, graph.scores(), label++).mean;
  }
  for (int i = 0; i < 3; ++i) {
    auto model = base;
    auto weights = model.graph.flat_weights();
    for (auto& weight : weights) weight += rng.uniform(-0.015F, 0.015F);
    model.graph.set_flat_weights(weights);
    trial.models.push_back(std::make_shared<const Model>(std::move(model)));
  }
  Dataset data{kShape};
  for (int row = 0; row < 60; ++row)
    data.add(InputSpace{}.encode(random_input(kShape, rng)), row % 4);
  trial.data = std::make_shared<const Dataset>(std::move(data));
  trial.seeds = std::make_shared<const std::vector<std::uint32_t>>(rng.sample(60, 60));
  return trial;
}

std::vector<Outcome> search_all(const Trial& trial, std::size_t cached_inputs) {
  TrialResult result{0, trial};
  Calibrations calibrations;
  const ActiveTrial flight{result, calibrations};
  std::vector<Task> tasks;
  for (std::size_t i = 0; i < trial.seeds->size(); ++i)
    tasks.push_back(trial.task(i, flight.guides, kUnlimited));
  return Batcher{trial.models, lanes_backend().make_evaluator(trial.models), cached_inputs}.run(
      tasks);
}

const Communicator& world() {
  static const TemporaryFolder kCache;
  setenv("DXRUN_CACHE", (kCache / "cache").c_str(), 1);
  static const Communicator kWorld;
  return kWorld;
}

float largest_difference(std::span<const float> a, std::span<const float> b) {
  if (a.size() != b.size()) return INFINITY;
  float largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const float difference = std::abs(a[i] - b[i]);
    largest = std::isnan(difference) ? INFINITY : std::max(largest, difference);
  }
  return largest;
}

float largest_magnitude(std::span<const float> values) {
  return largest_difference(values, std::vector<float>(values.size()));
}

}  // namespace dxrun::test
