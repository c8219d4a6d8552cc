#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "model/graph.hpp"

namespace dxrun {
struct PythonModel;
}  // namespace dxrun

// An ONNX file as plain values, so that only the codec needs protobuf.
namespace dxrun::onnx {

inline constexpr std::int64_t kMostElements = 1 << 30;
inline constexpr std::size_t kMostAxes = 8;
inline constexpr std::size_t kMostOperators = 100'000;

// What a sound file may hold, and the importer cannot follow.
class Unsupported : public InputError {
 public:
  using InputError::InputError;
};

// With the numbers of TensorProto.DataType.
enum class Type : std::uint8_t {
  kOther = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kText = 8,  // only an input has it
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kBfloat16 = 16
};

inline bool is_real(Type type) {
  return type == Type::kFloat || type == Type::kDouble || type == Type::kFloat16 ||
         type == Type::kBfloat16;
}
// Whether it is one of the named types other than kOther and kText.
inline bool is_known(Type type) {
  return is_real(type) || type == Type::kBool || (type >= Type::kUint8 && type <= Type::kInt64);
}
// Whether a float cannot hold all its values.
inline bool is_wide(Type type) { return type == Type::kInt32 || type == Type::kInt64; }

// A constant, or the result of a node. One of type kOther has no values.
struct Tensor {
  Type type = Type::kOther;
  Dims dims;
  std::shared_ptr<const std::vector<float>> floats;
  std::shared_ptr<const Dims> integers;  // in place of `floats` for the wide types
  TensorId node = -1;

  bool is_constant() const { return node < 0; }
  // A dense layer's weights may be left out, where another graph holds them.
  bool has_values() const { return floats || integers; }
  int rank() const { return static_cast<int>(dims.size()); }
  std::int64_t size() const { return elements_of(dims); }
  double at(std::int64_t i) const {
    return integers ? static_cast<double>((*integers)[i]) : (*floats)[i];
  }
};

struct Attribute {
  Tensor numbers;  // a single one has no axes
  std::string text;
  std::vector<std::string> texts;  // with their bytes as they are
};

struct Operator {
  std::string type;  // behind its domain and a dot, unless that is the standard one
  std::string name;
  std::vector<std::string> inputs;  // an empty name skips an optional one
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
};

struct Port {
  std::string name;
  Type type = Type::kOther;
  Dims dims;  // 0 where an extent is symbolic
};

struct Document {
  std::int64_t opset = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, Tensor> initializers;
  std::vector<Operator> operators;
  std::vector<std::string> classes;  // their names, where the file has them
  std::map<std::string, std::string> metadata;
  // The files that hold tensors which were not decoded. ONNX Runtime reads those too.
  std::set<std::string> unread_files;
  std::shared_ptr<const PythonModel> python;  // where the document only describes such a model
};

}  // namespace dxrun::onnx
