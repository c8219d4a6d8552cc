// A graph's hash reaches /models and the digest, so these values must never change.
#include <catch2/catch_test_macros.hpp>

#include "config/toml.hpp"
#include "model/layers.hpp"
#include "model/onnx/file.hpp"
#include "model/onnx/import.hpp"
#include "model/onnx/tensors.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

std::string hash_of_layers(const std::string& table) {
  Problems problems;
  Options options{parse_toml(table, "model"), "", problems};
  auto graph = read_layers(options, {{3, 8, 6}});
  options.finish();
  problems.throw_if_any();
  std::vector<float> weights(graph.parameters());
  for (float next = 0; auto& weight : weights) weight = next++;
  graph.set_flat_weights(weights);
  return graph.content_hash();
}

// The operations that only ONNX files bring.
onnx::Document onnx_operations() {
  using onnx::float_tensor, onnx::integer_list, onnx::Type;
  const auto single = [](onnx::Tensor tensor) {
    tensor.dims.clear();
    return onnx::Attribute{tensor};
  };
  return {.opset = 17,
          .inputs = {{"x", Type::kFloat, {0, 2, 3, 3}}},
          .outputs = {{"y", Type::kFloat, {0, 2, 6, 3}}},
          .initializers = {{"pads", integer_list({0, 0, 1, 0, 0, 0, 0, 1})},
                           {"half", onnx::scalar(0.5)},
                           {"pair", float_tensor({2}, {0.25F, 2})},
                           {"triple", float_tensor({3}, {1, 2, 3})},
                           {"filters", float_tensor({2, 1, 1, 1}, {3, 4})}},
          .operators = {
              {"Pad", "", {"x", "pads", "half"}, {"padded"}},
              {"Conv", "", {"padded", "filters"}, {"conv"}, {{"group", single(integer_list({2}))}}},
              {"AveragePool", "", {"conv"}, {"pool"}, {{"kernel_shape", {integer_list({2, 2})}}}},
              {"QuantizeLinear", "", {"pool", "pair"}, {"whole"}},
              {"DequantizeLinear", "", {"whole", "pair"}, {"rounded"}},
              {"Transpose", "", {"rounded"}, {"turned"}, {{"perm", {integer_list({0, 1, 3, 2})}}}},
              {"LayerNormalization", "", {"turned", "triple"}, {"normal"}},
              {"LeakyRelu", "", {"normal"}, {"leaky"}},
              {"Mul", "", {"leaky", "triple"}, {"scaled"}},
              {"Concat", "", {"scaled", "x"}, {"both"}, {{"axis", single(integer_list({2}))}}},
              {"LogSoftmax", "", {"both"}, {"y"}}}};
}

}  // namespace

TEST_CASE("a graph of layers has the hash that it had in version 0.1") {
  CHECK(hash_of_layers(R"(
    crop = 4
    channel_order = "bgr"
    mean = [0.25, 0.5, 0.75]
    std = 0.5
    layers = [
      {type = "shift", by = -1.0},
      {type = "conv", filters = 2, size = 2, padding = "same", activation = "relu"},
      {type = "max_pool"},
      {type = "dropout", rate = 0.25},
      {type = "flatten"},
      {type = "dense", units = 3},
      {type = "softmax"},
    ])") == "30be2d179d2f1aec014b07d96afd17f3c2bb4b1b3c36aefcf5a94d85826d5cd4");
  CHECK(hash_of_layers(R"(
    resize = [4, 3]
    filter = "nearest"
    precision = "fp16"
    layers = [{type = "flatten"}, {type = "dense", units = 3}, {type = "naive_log_softmax"}]
    )") == "5ebd3114916c577400c0680b031dee6f123229bea1b13939005629691fa1dded");
}

TEST_CASE("an imported graph has the hash that it had in version 0.1") {
  const test::TemporaryFolder folder;
  onnx::write_document(folder / "m.onnx", onnx_operations());
  CHECK(OnnxFile{folder / "m.onnx"}.describe().graph.content_hash() ==
        "20c4d3e87b5115794d066b8451cd600236ec3abb1ab3c9034618c3d5f1cbb465");
}

}  // namespace dxrun
