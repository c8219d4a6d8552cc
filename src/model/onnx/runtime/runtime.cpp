#include "model/onnx/runtime/runtime.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <regex>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>
#include <onnxruntime_session_options_config_keys.h>

#include "base/build.hpp"
#include "base/error.hpp"
#include "base/module.hpp"
#include "base/ranges.hpp"
#include "base/text.hpp"

namespace dxrun::onnx {
namespace {

// The library is opened by its path, so that an older one of the same name cannot take its place.
const OrtApiBase& runtime_library() {
  static const auto* const kBase = [] {
    // Nothing else stops all telemetry, and it must be set before the library starts.
    setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/1);
    const auto* base = reinterpret_cast<decltype(&OrtGetApiBase)>(
        library_symbol("dxrun/libonnxruntime.so", "OrtGetApiBase"))();
    const auto* api = base->GetApi(ORT_API_VERSION);
    if (api == nullptr)
      throw std::runtime_error{"ONNX Runtime is older than the headers that dxrun was built with"};
    Ort::InitApi(api);
    return base;
  }();
  return *kBase;
}

std::string library_version() { return runtime_library().GetVersionString(); }

// ONNX Runtime says this among some 700 characters of C++ signatures.
void refuse_newer_file(const std::string& message) {
  const auto refuse = [](const std::string& what, const std::string& own, const std::string& most) {
    throw InputError{
        "the file has {0} {1}, and ONNX Runtime {2} runs them up to {3}; export it with {0} {3} or "
        "lower",
        what, own, library_version(), most};
  };
  std::smatch own;
  std::smatch most;
  const auto has = [&](std::smatch& match, const char* pattern) {
    return std::regex_search(message, match, std::regex{pattern});
  };
  if (has(own, R"(IR version: (\d{1,19}), max supported IR version: (\d{1,19}))"))
    refuse("IR version", own[1], own[2]);
  if (has(own, R"(Opset (\d{1,19}) is under development)") &&
      has(most, R"(for domain (\S{1,40}) is till opset (\d{1,19}))"))
    refuse(most[1].str() + " operator set", own[1], most[2]);
}

template <class Action>
auto reporting_refusals(Action action) {
  try {
    return action();
  } catch (const Ort::Exception& error) {
    refuse_newer_file(error.what());
    // It quotes the file's names, which may hold any bytes.
    std::string message{trim(error.what())};
    std::ranges::replace_if(
        message, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, ' ');
    if (message.find("Unknown Category") != std::string::npos)
      message +=
          " The data has a category that the model does not know, or its column lacks the rule "
          "codes = true.";
    throw InputError{"ONNX Runtime says: " + message};
  }
}

// Calls `action` with a value of the C++ type that holds such elements.
template <class Action>
auto with_type(int type, Action action) {
  switch (static_cast<Type>(type)) {
    case Type::kFloat:
      return action(float{});
    case Type::kDouble:
      return action(double{});
    case Type::kFloat16:
      return action(Ort::Float16_t{});
    case Type::kBfloat16:
      return action(Ort::BFloat16_t{});
    case Type::kUint8:
      return action(std::uint8_t{});
    case Type::kInt8:
      return action(std::int8_t{});
    case Type::kUint16:
      return action(std::uint16_t{});
    case Type::kInt16:
      return action(std::int16_t{});
    case Type::kInt32:
      return action(std::int32_t{});
    case Type::kInt64:
      return action(std::int64_t{});
    case Type::kBool:
      return action(bool{});
    default:
      throw InputError{"takes or gives values that are no numbers"};
  }
}

template <class Number>
Number converted(float value) {
  if constexpr (std::is_integral_v<Number>) {
    constexpr double kLargestExact = 0x1p62;
    using Limits = std::numeric_limits<Number>;
    const double high = std::min(static_cast<double>(Limits::max()), kLargestExact);
    return static_cast<Number>(std::fmin(std::fmax(std::round(value), Limits::lowest()), high));
  } else {
    return Number{value};
  }
}

template <class Number>
Number from_cell(const Cell& cell) {
  const auto* whole = std::get_if<std::int64_t>(&cell);
  if constexpr (std::is_same_v<Number, std::int64_t>) {
    if (whole != nullptr) return *whole;
  }
  const double number = whole != nullptr ? static_cast<double>(*whole) : std::get<double>(cell);
  if constexpr (std::is_same_v<Number, double>) {
    return number;
  } else if constexpr (std::is_same_v<Number, std::int32_t>) {
    return static_cast<Number>(std::fmin(std::fmax(std::round(number), INT32_MIN), INT32_MAX));
  } else {
    return converted<Number>(static_cast<float>(number));
  }
}

Ort::Value texts_to_value(const Argument& argument) {
  auto value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions{}, argument.dims.data(),
                                        argument.dims.size(), ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  for (std::size_t i = 0; i < argument.cells.size(); ++i)
    value.FillStringTensorElement(std::get<std::string>(argument.cells[i]).c_str(), i);
  return value;
}

Ort::Value to_value(const Argument& argument) {
  if (argument.type == Type::kText) return texts_to_value(argument);
  return with_type(static_cast<int>(argument.type), [&]<class Number>(Number /*kind*/) {
    auto value = Ort::Value::CreateTensor<Number>(Ort::AllocatorWithDefaultOptions{},
                                                  argument.dims.data(), argument.dims.size());
    std::ranges::transform(argument.values, value.template GetTensorMutableData<Number>(),
                           converted<Number>);
    std::ranges::transform(argument.cells, value.template GetTensorMutableData<Number>(),
                           from_cell<Number>);
    return value;
  });
}

std::vector<float> floats_in(const Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  return with_type(info.GetElementType(), [&]<class Number>(Number /*kind*/) {
    return to_vector(std::span{tensor.GetTensorData<Number>(), info.GetElementCount()},
                     [](Number number) { return static_cast<float>(number); });
  });
}

std::string text_at(const Ort::Value& tensor, std::size_t i) {
  const auto type = tensor.GetTensorTypeAndShapeInfo().GetElementType();
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) return tensor.GetStringTensorElement(i);
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32)
    return std::to_string(tensor.GetTensorData<std::int32_t>()[i]);
  return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
             ? std::to_string(tensor.GetTensorData<std::int64_t>()[i])
             : "";
}

std::vector<float> floats_in_map(const Ort::Value& map, std::span<const std::string> keys) {
  const Ort::AllocatorWithDefaultOptions allocator;
  const auto own_keys = map.GetValue(0, allocator);
  const auto values = floats_in(map.GetValue(1, allocator));
  std::vector<float> ordered(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto key = text_at(own_keys, i);
    const std::size_t place = std::ranges::find(keys, key) - keys.begin();
    if (keys.size() != values.size() || place == keys.size())
      throw InputError{"gives scores for other classes than it names"};
    ordered[place] = values[i];
  }
  return ordered;
}

Tensor tensor_in(const Ort::Value& value) {
  if (!value.IsTensor()) return {};
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<Type>(info.GetElementType());
  if (!is_known(type) || is_wide(type) || type == Type::kBool) return {};
  return {type, info.GetShape(), std::make_shared<const std::vector<float>>(floats_in(value))};
}

const Ort::Env& environment() {
  // Never destroyed, since sessions may outlive other statics.
  static const auto* const kEnvironment = [] {
    runtime_library();
    return new Ort::Env{ORT_LOGGING_LEVEL_FATAL, "dxrun"};  // NOLINT(*-owning-memory)
  }();
  return *kEnvironment;
}

// All else stays at its default, so that verdicts are those of a user's own session.
Ort::SessionOptions on_one_thread() {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1);
  return options;
}

class RuntimeSession final : public Session {
 public:
  explicit RuntimeSession(Ort::Session session) : session_{std::move(session)} {}

  Reply run(std::span<const Argument> arguments, const Request& request) override {
    if (arguments.size() != inputs_.size() ||
        std::max(request.output, request.label.value_or(0)) >= outputs_.size())
      throw InputError{"has other inputs or outputs in ONNX Runtime than its file lists"};
    return reporting_refusals([&] {
      const auto& output = outputs_[request.output];
      const auto& label = outputs_[request.label.value_or(request.output)];
      std::set<std::string> wanted{output, label};
      wanted.insert(request.tensors.begin(), request.tensors.end());
      const auto results = evaluate(arguments, wanted);

      const auto& scores = results.at(output);
      Reply reply{scores.IsTensor()
                      ? floats_in(scores)
                      : floats_in_map(scores.GetValue(0, Ort::AllocatorWithDefaultOptions{}),
                                      request.keys)};
      if (const auto& given = results.at(label);
          request.label && given.IsTensor() &&
          given.GetTensorTypeAndShapeInfo().GetElementCount() > 0)
        reply.label = text_at(given, 0);
      for (const auto& name : request.tensors) reply.tensors.push_back(tensor_in(results.at(name)));
      return reply;
    });
  }

 private:
  std::map<std::string, Ort::Value> evaluate(std::span<const Argument> arguments,
                                             const std::set<std::string>& wanted) {
    const auto c_string = [](const std::string& name) { return name.c_str(); };
    const auto inputs = to_vector(inputs_, c_string);
    const auto outputs = to_vector(wanted, c_string);
    const auto values = to_vector(arguments, to_value);
    auto results = session_.Run(Ort::RunOptions{}, inputs.data(), values.data(), values.size(),
                                outputs.data(), outputs.size());
    std::map<std::string, Ort::Value> named;
    for (std::size_t i = 0; i < outputs.size(); ++i)
      named.emplace(outputs[i], std::move(results[i]));
    return named;
  }

  Ort::Session session_;
  std::vector<std::string> inputs_ = session_.GetInputNames();
  std::vector<std::string> outputs_ = session_.GetOutputNames();
};

std::unique_ptr<Session> open_session(const std::string& file, const std::string& bytes) {
  return reporting_refusals([&] {
    const auto& shared = environment();
    auto options = on_one_thread();
    if (bytes.empty())
      return std::make_unique<RuntimeSession>(Ort::Session{shared, file.c_str(), options});
    if (!file.empty()) {
      options.AddConfigEntry(kOrtSessionOptionsModelExternalInitializersFileFolderPath,
                             std::filesystem::path{file}.parent_path().c_str());
    }
    return std::make_unique<RuntimeSession>(
        Ort::Session{shared, bytes.data(), bytes.size(), options});
  });
}

}  // namespace
}  // namespace dxrun::onnx

extern "C" [[gnu::visibility("default")]] const dxrun::onnx::Runtime dxrun_onnxruntime_module{
    [] { return dxrun::build().source_hash; }, dxrun::onnx::library_version,
    dxrun::onnx::open_session};
