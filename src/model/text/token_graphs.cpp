#include "model/text/token_graphs.hpp"

#include <ranges>

#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "model/onnx/passes.hpp"
#include "model/onnx/tensors.hpp"

namespace dxrun {
namespace {

constexpr TensorId kEmbeddingNode = 1;

void pool_tokens(onnx::Program& program, const Dims& tokens) {
  const auto extend = [&](Op op, Node::Attributes attributes, std::int64_t left) {
    auto dims = program.back().dims;
    dims[1] = left;
    program.push_back({.op = op,
                       .attributes = std::move(attributes),
                       .operands = {static_cast<TensorId>(program.size()) - 1},
                       .name = "pooling",
                       .dims = dims});
  };
  if (program.back().dims.size() != 3 || program.back().dims[1] <= tokens.back())
    throw InputError{"gives no vector for each token, as its output's shape says that it does"};
  extend(Op::kGather, Gather{1, tokens}, std::ssize(tokens));
  extend(Op::kReduce, Reduction{Function::kMean, {1}}, 1);
}

std::string hash_of_weights(const Graph& graph) {
  Sha256 hash;
  for (const auto id : graph.weighted()) hash.add(graph[id].weights).add(graph[id].bias);
  return hash.hex();
}

// Nodes are paired by their operators' names, from the last, since one token leaves out some.
std::vector<TensorId> pair_tensors(const Graph& model, const Graph& own) {
  std::map<std::pair<std::string, Op>, std::vector<TensorId>> unpaired;
  for (TensorId id = 0; id <= own.last(); ++id) unpaired[{own[id].name, own[id].op}].push_back(id);
  std::vector<TensorId> ids(model.nodes().size(), -1);
  for (auto id = model.last(); id > kEmbeddingNode; --id) {
    auto& alike = unpaired[{model[id].name, model[id].op}];
    if (alike.empty()) continue;
    ids[id] = alike.back();
    alike.pop_back();
  }
  for (const auto id : model.weighted()) {
    if (ids[id] >= 0 && ids[model[id].input()] < 0) ids[model[id].input()] = own[ids[id]].input();
  }
  ids[model.scores()] = own.scores();
  ids[model.last()] = own.last();
  return ids;
}

}  // namespace

TokenGraphs::TokenGraphs(const onnx::Document& document, TextPorts ports, OnnxReading reading)
    : ports_{std::move(ports)}, reading_{std::move(reading)}, inputs_{document.inputs} {
  const auto ids = std::ranges::find(ports_.roles, TokenRole::kIds) - ports_.roles.begin();
  if (inputs_[ids].dims.front() > 1) throw onnx::Unsupported{"takes a fixed batch of texts"};
  model_ = cut_at_embedding(document, inputs_[ids].name, reading_.output_name);
  width_ = model_.table.dims[1];
  if (ports_.tokenizer->vocabulary() > model_.table.dims[0]) {
    throw InputError{"has embeddings for {} tokens, and its tokenizer has {}; give it its own",
                     model_.table.dims[0], ports_.tokenizer->vocabulary()};
  }
}

void TokenGraphs::append(const onnx::Document& document, TextPorts& ports, OnnxReading& reading,
                         Graph& graph) {
  constexpr std::int64_t kUsualTokens = 23;
  TokenGraphs graphs{document, ports, reading};
  const auto whole = graphs.model_.rest;
  const auto table = std::exchange(graphs.model_.table, {});
  drop_dense_weights(graphs.model_.rest);
  const auto lowered = [&](std::int64_t tokens) {
    return graphs.without_weights(graphs.plain_layout(tokens));
  };
  if (ports.max_tokens == 0) {
    graphs.ports_.max_tokens = ports.max_tokens = most_tokens(lowered);
  } else {
    Problems problems;
    lowered(std::min(kUsualTokens, ports.max_tokens));
    problems.attempt([&] { lowered(ports.max_tokens); }, "cannot take max_tokens tokens: ");
    problems.throw_if_any();
  }
  const auto usual = ports.is_padded ? ports.max_tokens : std::min(kUsualTokens, ports.max_tokens);
  graphs.folded_ = hash_of_weights(lowered(usual));
  if (hash_of_weights(lowered(std::max<std::int64_t>(usual - 1, 1))) != graphs.folded_)
    throw onnx::Unsupported{"scales a dense layer by the length of the text"};

  auto own = graph;
  own.add({.op = Op::kEmbedding,
           .operands = {0},
           .name = "embeddings",
           .dims = {1, usual * graphs.width_},
           .weights = {table.floats->begin(), table.floats->end()}});
  reading.signs = graphs.lower(whole, graphs.plain_layout(usual), own);
  own.set_token_graphs(std::make_shared<const TokenGraphs>(std::move(graphs)));
  graph = std::move(own);
}

TokenGraphs::Layout TokenGraphs::layout_of(const Tokens& tokens) const {
  const auto& special = model_.special_ids;
  std::int64_t plain = 1;
  while (special.contains(plain)) ++plain;
  auto alike = tokens;
  std::ranges::replace_if(alike.ids, [&](auto id) { return !special.contains(id); }, plain);
  return {ports_.values_of(alike), tokens.ids.size()};
}

TokenGraphs::Layout TokenGraphs::plain_layout(std::int64_t tokens) const {
  return layout_of({Dims(tokens, std::numeric_limits<std::int64_t>::min()), Dims(tokens)});
}

OutputSigns TokenGraphs::lower(onnx::Document document, const Layout& layout, Graph& graph) const {
  const auto& [values, tokens] = layout;
  const auto length = std::ssize(values.front());
  onnx::Builder constants{length};
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    document.initializers[inputs_[i].name] = constants.cast(
        constants.reshape(onnx::integer_list(values[i]), {1, length}), inputs_[i].type);
  }
  auto program = onnx::lower(document, {.inputs = {{}}}, {1, length, width_}, reading_.output_name);
  if (!ports_.pooling.empty()) pool_tokens(program, ports_.pooled(tokens));
  auto reading = reading_;
  graph.set_output_kind(reading.output.kind);
  onnx::append_program(std::move(program), /*channels_last=*/false, reading, graph);
  return reading.signs;
}

Graph TokenGraphs::without_weights(const Layout& layout) const {
  Graph graph{Shape{static_cast<int>(std::ssize(layout.first.front()) * width_)}};
  lower(model_.rest, layout, graph);
  return graph;
}

TokenGraphs::Instance TokenGraphs::instance(const Graph& model, const Layout& layout) const {
  auto graph = without_weights(layout);
  if (hash_of_weights(graph) != folded_)
    throw InputError{"has other weights for a text of {} tokens than for most", layout.second};
  const auto theirs = model.weighted();
  for (std::size_t i = 0; const auto id : graph.weighted()) {
    const auto& owner = model[theirs.at(i++)];
    auto& node = graph[id];
    node.bias = owner.bias;
    node.weights = node.op == Op::kDense ? Weights{} : owner.weights;
    if (node.op == Op::kDense) node.shared = &owner;
  }
  auto ids = pair_tensors(model, graph);
  return {std::move(graph), std::move(ids)};
}

std::span<const float> embedding_of(const Graph& model, std::int64_t id) {
  const auto width = model.token_graphs()->width();
  return std::span{model[kEmbeddingNode].weights}.subspan(id * width, width);
}

std::int64_t most_tokens(const std::function<void(std::int64_t)>& attempt) {
  constexpr std::int64_t kMostTried = 2048;
  const auto works = [&](std::int64_t tokens) {
    return Problems{}.attempt([&] { attempt(tokens); });
  };
  // A convolution over tokens refuses few, and a small table of positions many.
  std::int64_t good = works(16) ? 16 : 4;
  if (good < 16) attempt(good);
  while (good < kMostTried && works(2 * good)) good *= 2;
  if (good == kMostTried || !works(good + 1)) return good;
  for (auto bad = 2 * good; bad - good > 1;) {
    const auto middle = (good + bad) / 2;
    (works(middle) ? good : bad) = middle;
  }
  return good;
}

}  // namespace dxrun
