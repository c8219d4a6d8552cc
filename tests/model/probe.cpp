// Runs models for the Python tests, many in one process. Each line of standard input names a TOML
// file with `shape`, `backend`, a [model] table and perhaps `layer` and a [neurons] table. Beside
// it, NAME.in holds float32 inputs. NAME.out gets, for each input, the scores and then the gradient
// of their sum weighted by cos(0), cos(1), ... With `layer`, that layer's neurons take the place of
// the scores.

#include <cmath>
#include <cstring>
#include <iostream>

#include "backend/backend.hpp"
#include "config/toml.hpp"
#include "experiment/domain/output_kind.hpp"
#include "search/reader.hpp"

namespace dxrun {
namespace {

// The scores or a layer's neurons, and the objective over them.
std::vector<Term> observe(const Reader& reader, const NeuronMap& map, std::int64_t layer,
                          std::vector<float>& out) {
  const auto& graph = reader.models.front()->graph;
  std::vector<Term> terms;
  const auto weight = [&] { return static_cast<float>(std::cos(terms.size())); };
  if (layer < 0) {
    std::vector<Scores> scores;
    reader.scores(scores);
    for (const float score : scores.front()) {
      out.push_back(score);
      terms.push_back({0, graph.scores(), static_cast<int>(terms.size()), weight(), true});
    }
    return terms;
  }
  Activations activations;
  reader.activations(0, map, activations);
  const auto& chosen = map.layout.layers.at(layer);
  for (auto neuron = chosen.first; neuron < chosen.end(); ++neuron) {
    out.push_back(activations.values[neuron]);
    terms.push_back(reader.term(0, map, {neuron, weight()}, false));
  }
  return terms;
}

std::string probe(fs::path path) {
  Problems problems;
  Options options{read_toml(path), "", problems};
  const auto sides = options.integers("shape", {}, kAtLeastOne, "height, width and channels");
  const InputSpace space{
      {static_cast<int>(sides.at(2)), static_cast<int>(sides[0]), static_cast<int>(sides[1])}, 1};
  const auto layer = options.integer("layer", -1, kAnyNumber, "");
  const bool differentiate = options.flag("gradient", true, "");
  ModelEntry entry{options.table("model"), "model", space, Catalogue{}};
  entry.read_weights();
  decide_outputs(std::array{&entry}, space, [] { return nullptr; });
  // Most networks here are single operators, whose outputs mean nothing.
  if (const auto [kind, size] = entry.model.graph.output(); kind == OutputKind::kUnknown)
    entry.set_output(size == 1 ? "value"
                               : (entry.model.signs.sigmoid ? "probabilities" : "logits"));
  problems.throw_if_any();
  const Models models{std::make_shared<const Model>(std::move(entry.model))};
  const NeuronMap map{models.front()->graph, NeuronChoice::read(options.table("neurons"), models)};
  problems.throw_if_any();
  const auto& backend = choose_backend(options.text("backend", "auto", ""), models);
  const auto evaluator = backend.make_evaluator(models);

  const auto bytes = read_file(path.replace_extension(".in"));
  const auto size = space.shape.size();
  std::vector<float> out;
  evaluate_all(
      *evaluator, models, bytes.size() / sizeof(float) / size,
      [&](std::size_t row, std::span<float> input) {
        std::memcpy(input.data(), &bytes[row * input.size_bytes()], input.size_bytes());
      },
      [&](std::size_t /*row*/, const Reader& reader) {
        const auto terms = observe(reader, map, layer, out);
        out.resize(out.size() + size);
        if (!differentiate) return;
        std::vector<GradientRequest> requests(evaluator->slots());
        requests[reader.slot] = {terms, std::span{out}.last(size)};
        evaluator->backward(requests);
      });
  write_file(path.replace_extension(".out"),
             {reinterpret_cast<const char*>(out.data()), out.size() * sizeof(float)});
  const auto& graph = models.front()->graph;
  auto answer = "ok " + backend.name() + " " + (graph.output().has_classes() ? "classes" : "value");
  for (const auto& next : map.layout.layers) answer += " " + std::to_string(next.size);
  return answer;
}

}  // namespace
}  // namespace dxrun

int main() try {
  if (dxrun::environment_variable("DXRUN_TEST_DEVICE") == "cuda") dxrun::use_cuda(0);
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << dxrun::probe(line) << '\n' << std::flush;
    } catch (const dxrun::InputError& error) {
      std::cout << "refused " << error.problems().front() << '\n' << std::flush;
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
