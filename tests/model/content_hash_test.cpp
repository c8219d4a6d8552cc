#include <functional>
#include <set>

#include <catch2/catch_test_macros.hpp>

#include "model/graph.hpp"

namespace dxrun {

TEST_CASE("a graph's hash changes with anything that decides its values, and only then") {
  const auto made = [] {
    Graph graph{{2, 4, 4}};
    graph.affine({0, 0}, {1, 1});
    graph.conv("conv", 2, {});
    graph.apply({Function::kClip, 0, 6});
    return graph;
  };
  const std::vector<std::function<void(Graph&)>> changes{
      [](Graph& graph) { graph[1].as<Affine>().scales[1] = 2; },
      [](Graph& graph) { graph[1].as<Affine>() = {1, {0, 0, 1}, {1}}; },
      [](Graph& graph) { graph[2].as<Convolution>().window.columns.dilation = 2; },
      [](Graph& graph) { graph[2].weights.back() = 1; },
      [](Graph& graph) { graph[2].bias.back() = 1; },
      [](Graph& graph) { graph[2].precision = Precision::kFp16; },
      [](Graph& graph) { graph[3].as<Unary>().beta = 5; },
      [](Graph& graph) { graph[3].as<Unary>().function = Function::kIdentity; },
      [](Graph& graph) { graph[3].attributes = Softmax{}; },
      [](Graph& graph) { graph[3].attributes = Concat{}; },
      [](Graph& graph) { graph[3].op = Op::kRelu; },
      [](Graph& graph) { graph[3].operands = {1}; },
      [](Graph& graph) { graph.mark_layer("clipped"); }};
  std::set<std::string> hashes{made().content_hash(), made().content_hash()};
  CHECK(hashes.size() == 1);
  for (const auto& change : changes) {
    auto graph = made();
    change(graph);
    CHECK(hashes.insert(graph.content_hash()).second);
  }
}

}  // namespace dxrun
