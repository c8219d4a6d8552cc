#include "model/onnx/codec/codec.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include <onnx/onnx_pb.h>

#include "base/build.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"

namespace dxrun::onnx {
namespace {

namespace proto = ::onnx;
static_assert(std::endian::native == std::endian::little, "ONNX stores numbers little-endian");

Type type_of(int number) {
  const auto type = static_cast<Type>(std::clamp(number, 0, 255));
  return is_known(type) ? type : Type::kOther;
}

// Names end up in messages and result files, whatever bytes a file puts in them.
std::string printable(std::string_view name) {
  std::string text;
  for (const unsigned char byte : name) {
    if (byte >= ' ' && byte <= '~' && byte != '%') {
      text += static_cast<char>(byte);
    } else {
      text += {'%', "0123456789ABCDEF"[byte / 16], "0123456789ABCDEF"[byte % 16]};
    }
  }
  return text;
}

float from_bits(Type type, std::uint32_t bits) {
  if (type == Type::kBfloat16) return std::bit_cast<float>(bits << 16U);
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<float>(bits & 1023U);
  float size = std::ldexp(fraction + (exponent > 0 ? 1024.0F : 0.0F), std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000U) != 0 ? -size : size;
}

template <class Number>
void fill(Tensor& tensor, std::span<const Number> numbers) {
  if (std::ssize(numbers) != tensor.size())
    throw InputError{"holds more or fewer values than its shape"};
  if (is_wide(tensor.type)) {
    tensor.integers = std::make_shared<const Dims>(numbers.begin(), numbers.end());
    return;
  }
  std::vector<float> values(numbers.begin(), numbers.end());
  if (tensor.type == Type::kFloat16 || tensor.type == Type::kBfloat16) {
    std::ranges::transform(numbers, values.begin(), [&](Number bits) {
      return from_bits(tensor.type, static_cast<std::uint32_t>(bits));
    });
  }
  tensor.floats = std::make_shared<const std::vector<float>>(std::move(values));
}

std::string external_bytes(const proto::TensorProto& stored, std::uint64_t length,
                           const ExternalReader& external) {
  std::string location;
  std::uint64_t offset = 0;
  for (const auto& entry : stored.external_data()) {
    const auto& text = entry.value();
    if (entry.key() == "location") location = text;
    if (entry.key() != "offset" && entry.key() != "length") continue;
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size() ||
        (entry.key() == "length" && number != length)) {
      throw InputError{"has a wrong " + entry.key() + " in its external file"};
    }
    if (entry.key() == "offset") offset = number;
  }
  return external(location, offset, length);
}

bool is_external(const proto::TensorProto& stored) {
  return stored.data_location() == proto::TensorProto::EXTERNAL;
}

template <class Number>
void read_raw(Tensor& tensor, proto::TensorProto& stored, const ExternalReader& external) {
  const auto length = tensor.size() * sizeof(Number);
  auto bytes = is_external(stored) ? external_bytes(stored, length, external)
                                   : std::move(*stored.mutable_raw_data());
  stored.clear_external_data();  // so that find_external_files() passes over it
  if (bytes.size() != length) throw InputError{"holds more or fewer values than its shape"};
  auto numbers = from_bytes<Number>(std::exchange(bytes, {}));
  if constexpr (std::is_same_v<Number, float>) {
    tensor.floats = std::make_shared<const std::vector<float>>(std::move(numbers));
  } else {
    fill<Number>(tensor, numbers);
  }
}

void read_values(Tensor& tensor, proto::TensorProto& stored, const ExternalReader& external) {
  const auto listed = [&](const auto& field) {
    fill(tensor, std::span{field.data(), static_cast<std::size_t>(field.size())});
  };
  if (!is_external(stored) && !stored.has_raw_data()) {
    switch (tensor.type) {
      case Type::kFloat:
        return listed(stored.float_data());
      case Type::kDouble:
        return listed(stored.double_data());
      case Type::kInt64:
        return listed(stored.int64_data());
      default:
        return listed(stored.int32_data());
    }
  }
  switch (tensor.type) {
    case Type::kFloat:
      return read_raw<float>(tensor, stored, external);
    case Type::kDouble:
      return read_raw<double>(tensor, stored, external);
    case Type::kInt64:
      return read_raw<std::int64_t>(tensor, stored, external);
    case Type::kInt32:
      return read_raw<std::int32_t>(tensor, stored, external);
    case Type::kInt16:
      return read_raw<std::int16_t>(tensor, stored, external);
    case Type::kInt8:
      return read_raw<std::int8_t>(tensor, stored, external);
    case Type::kUint8:
    case Type::kBool:
      return read_raw<std::uint8_t>(tensor, stored, external);
    default:
      return read_raw<std::uint16_t>(tensor, stored, external);
  }
}

Tensor read_tensor(proto::TensorProto& stored, const ExternalReader& external) {
  Tensor tensor{type_of(stored.data_type()), {stored.dims().begin(), stored.dims().end()}};
  try {
    double size = 1;
    for (const auto extent : tensor.dims)
      size *= extent < 0 ? INFINITY : std::max(static_cast<double>(extent), 1.0);
    if (size > kMostElements || tensor.dims.size() > kMostAxes)
      throw InputError{"is damaged, or past the limits of 2^30 values and 8 axes"};
    if (tensor.type != Type::kOther) read_values(tensor, stored, external);
  } catch (const InputError& error) {
    throw InputError{"tensor \"{}\" {}", printable(stored.name()), error.what()};
  }
  return tensor;
}

Attribute read_attribute(proto::AttributeProto& stored, const ExternalReader& external) {
  const auto numbers = []<class Number>(Type type, Dims dims, const Number* first) {
    Tensor tensor{type, std::move(dims)};
    fill<Number>(tensor, {first, static_cast<std::size_t>(tensor.size())});
    return Attribute{std::move(tensor)};
  };
  const float real = stored.f();
  const std::int64_t whole = stored.i();
  switch (stored.type()) {
    case proto::AttributeProto::FLOAT:
      return numbers(Type::kFloat, {}, &real);
    case proto::AttributeProto::INT:
      return numbers(Type::kInt64, {}, &whole);
    case proto::AttributeProto::FLOATS:
      return numbers(Type::kFloat, {stored.floats_size()}, stored.floats().data());
    case proto::AttributeProto::INTS:
      return numbers(Type::kInt64, {stored.ints_size()}, stored.ints().data());
    case proto::AttributeProto::TENSOR:
      return {read_tensor(*stored.mutable_t(), external)};
    case proto::AttributeProto::STRINGS:
      return {.texts = {stored.strings().begin(), stored.strings().end()}};
    default:
      return {.text = printable(stored.s())};
  }
}

Port read_port(const proto::ValueInfoProto& stored) {
  const auto& tensor = stored.type().tensor_type();
  Port port{printable(stored.name()), type_of(tensor.elem_type())};
  if (tensor.elem_type() == proto::TensorProto::STRING) port.type = Type::kText;
  for (const auto& axis : tensor.shape().dim())
    port.dims.push_back(std::max<std::int64_t>(axis.dim_value(), 0));
  return port;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// scikit-learn's exporter stores them as the keys of its scores, or else to look its label up in.
std::vector<std::string> stored_classes(const proto::GraphProto& graph) {
  std::vector<std::string> names;
  const auto add = [&](const auto& texts, const auto& numbers) {
    names.assign(texts.begin(), texts.end());
    for (const auto number : numbers) names.push_back(std::to_string(number));
  };
  for (const auto& node : graph.node()) {
    for (const auto& attribute : node.attribute()) {
      if (attribute.name().starts_with("classlabels_")) add(attribute.strings(), attribute.ints());
    }
    if (node.op_type() != "ArrayFeatureExtractor" || node.input_size() == 0) continue;
    for (const auto& stored : graph.initializer()) {
      if (stored.name() != node.input(0)) continue;
      add(stored.string_data(), stored.int32_data());
      if (names.empty()) add(stored.string_data(), stored.int64_data());
    }
  }
  return names;
}

// Follows every field, so that no subgraph, function or kind of attribute can be left out.
void find_external_files(const google::protobuf::Message& message, std::set<std::string>& files) {
  if (message.GetDescriptor() == proto::TensorProto::descriptor()) {
    const auto& tensor = *google::protobuf::DownCastMessage<proto::TensorProto>(&message);
    for (const auto& entry : tensor.external_data()) {
      if (is_external(tensor) && entry.key() == "location") files.insert(entry.value());
    }
    return;
  }
  const auto& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) find_external_files(reflection.GetMessage(message, field), files);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      find_external_files(reflection.GetRepeatedMessage(message, field, i), files);
  }
}

Document decode(std::string bytes, const ExternalReader& external) {
  proto::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph() || model.opset_import().empty())
    throw InputError{"is cut off, damaged or not an ONNX file"};
  std::string{}.swap(bytes);
  auto& graph = *model.mutable_graph();
  if (std::cmp_greater(graph.node_size(), kMostOperators))
    throw InputError{"has more operators than the limit of " + std::to_string(kMostOperators)};
  if (graph.sparse_initializer_size() > 0) throw InputError{"has sparse weights; store them dense"};
  Document document{.classes = stored_classes(graph)};
  for (const auto& set : model.opset_import()) {
    if (is_standard(set.domain())) document.opset = set.version();
  }
  for (auto& stored : *graph.mutable_initializer())
    document.initializers[printable(stored.name())] = read_tensor(stored, external);
  for (const auto& stored : graph.input()) {
    auto port = read_port(stored);
    if (!document.initializers.contains(port.name)) document.inputs.push_back(std::move(port));
  }
  for (const auto& stored : graph.output()) document.outputs.push_back(read_port(stored));
  for (auto& node : *graph.mutable_node()) {
    auto& next = document.operators.emplace_back();
    next.type = printable((is_standard(node.domain()) ? "" : node.domain() + ".") + node.op_type());
    next.name = printable(node.name());
    for (const auto& name : node.input()) next.inputs.push_back(printable(name));
    for (const auto& name : node.output()) next.outputs.push_back(printable(name));
    for (auto& stored : *node.mutable_attribute())
      next.attributes[printable(stored.name())] = read_attribute(stored, external);
  }
  for (const auto& entry : model.metadata_props()) document.metadata[entry.key()] = entry.value();
  find_external_files(model, document.unread_files);
  return document;
}

void write_port(const Port& port, proto::ValueInfoProto& stored) {
  stored.set_name(port.name);
  auto& tensor = *stored.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(port.type));
  for (const auto extent : port.dims) {
    auto& axis = *tensor.mutable_shape()->add_dim();
    if (extent == 0) {
      axis.set_dim_param("batch");
    } else {
      axis.set_dim_value(extent);
    }
  }
}

// Writes what our exporter makes: float and int64 tensors, and attributes of integers.
std::string encode(const Document& document) {
  proto::ModelProto model;
  model.set_ir_version(8);
  model.set_producer_name("dxrun");
  model.add_opset_import()->set_version(document.opset);
  auto& graph = *model.mutable_graph();
  graph.set_name("model");
  for (const auto& port : document.inputs) write_port(port, *graph.add_input());
  for (const auto& port : document.outputs) write_port(port, *graph.add_output());
  for (const auto& [name, tensor] : document.initializers) {
    auto& stored = *graph.add_initializer();
    stored.set_name(name);
    stored.set_data_type(static_cast<int>(tensor.type));
    for (const auto extent : tensor.dims) stored.add_dims(extent);
    const auto bytes = tensor.integers ? std::as_bytes(std::span{*tensor.integers})
                                       : std::as_bytes(std::span{*tensor.floats});
    stored.mutable_raw_data()->assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  for (const auto& next : document.operators) {
    auto& node = *graph.add_node();
    node.set_op_type(next.type);
    node.set_name(next.name);
    for (const auto& name : next.inputs) node.add_input(name);
    for (const auto& name : next.outputs) node.add_output(name);
    for (const auto& [name, attribute] : next.attributes) {
      auto& stored = *node.add_attribute();
      stored.set_name(name);
      if (attribute.numbers.dims.empty()) {
        stored.set_type(proto::AttributeProto::INT);
        stored.set_i(attribute.numbers.integers->front());
      } else {
        stored.set_type(proto::AttributeProto::INTS);
        for (const auto number : *attribute.numbers.integers) stored.add_ints(number);
      }
    }
  }
  std::string bytes;
  if (!model.SerializeToString(&bytes))
    throw InputError{"is past the 2 GiB that an ONNX file holds"};
  return bytes;
}

// Protobuf merges messages that follow one another, and ONNX Runtime infers the outputs' types.
std::string encode_outputs(const std::vector<std::string>& names) {
  proto::ModelProto model;
  for (const auto& name : names) model.mutable_graph()->add_output()->set_name(name);
  return model.SerializeAsString();
}

}  // namespace
}  // namespace dxrun::onnx

extern "C" [[gnu::visibility("default")]] const dxrun::onnx::Codec dxrun_onnx_module{
    [] { return dxrun::build().source_hash; }, dxrun::onnx::decode, dxrun::onnx::encode,
    dxrun::onnx::encode_outputs};
