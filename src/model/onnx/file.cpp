#include "model/onnx/file.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/activity.hpp"
#include "base/error.hpp"
#include "base/module.hpp"
#include "base/sha256.hpp"
#include "model/onnx/codec/codec.hpp"

namespace dxrun::onnx {
namespace {

constexpr std::uint64_t kMostProtobufBytes = (std::uint64_t{1} << 31U) - 1;  // protobuf's own limit
constexpr std::uint64_t kMostExternalBytes = std::uint64_t{1} << 34U;

const Codec& codec() {
  static const auto module = load_module<Codec>("onnx");
  return module;
}

std::uint64_t size_of(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) throw InputError{"cannot be read as a file: " + error.message()};
  return size;
}

std::string read_part(const fs::path& path, std::uint64_t offset, std::uint64_t length) {
  require_not_output(path);
  const Activity activity{"reading " + path.string()};
  const auto size = size_of(path);
  if (offset > size || length > size - offset) throw InputError{"is cut off"};
  std::string bytes(length, '\0');
  std::ifstream file{path, std::ios::binary};
  if (!file.seekg(static_cast<std::streamoff>(offset))
           .read(bytes.data(), static_cast<std::streamsize>(length))) {
    throw InputError{"cannot be read: " + last_system_error()};
  }
  return bytes;
}

// With all links followed, it must lie in the model's folder: as that is named or, where the model
// is a link, as it really is.
fs::path beside(const fs::path& model, const fs::path& location) {
  const std::array folders{fs::canonical(fs::absolute(model).parent_path()),
                           fs::canonical(model).parent_path()};
  const auto lies_in = [](const fs::path& folder, const fs::path& path) {
    return std::ranges::mismatch(folder, path).in1 == folder.end();
  };
  const auto outside = [] {
    return InputError{"lies outside the model's folder; copy it there and save the model again"};
  };
  for (const auto& folder : folders) {
    if (!location.is_relative() || !lies_in(folder, (folder / location).lexically_normal()))
      throw outside();
    std::error_code missing;
    auto path = fs::canonical(folder / location, missing);
    if (missing) continue;
    if (!lies_in(folders[0], path) && !lies_in(folders[1], path)) throw outside();
    return path;
  }
  throw InputError{"is missing; keep it beside the model"};
}

void refuse_other_formats(std::string_view bytes) {
  if (bytes.starts_with("\x89HDF")) {
    throw InputError{
        "is an HDF5 file, as Keras saves them, and not ONNX. Convert it, as with tf2onnx; or list "
        "the model's `layers` in an experiment, with this file as its `weights`"};
  }
  // A FlatBuffers file has its mark behind an offset of four bytes.
  const auto mark = bytes.substr(std::min<std::size_t>(bytes.size(), 4), 4);
  if (mark == "ORTM") {
    throw InputError{
        "is in ONNX Runtime's own .ort format, and not ONNX. Give the .onnx file that it was made "
        "from; or open it in an onnxruntime.InferenceSession whose options have "
        "optimized_model_filepath = \"model.onnx\" and graph_optimization_level = "
        "ORT_DISABLE_ALL, which writes one"};
  }
  if (mark == "TFL3") {
    throw InputError{
        "is a TensorFlow Lite file, and not ONNX. Convert it with python -m tf2onnx.convert "
        "--tflite"};
  }
  if (!bytes.starts_with("PK\3\4")) return;
  throw InputError{bytes.find("model.weights.h5") != std::string_view::npos
                       ? "is a Keras 3 file, and not ONNX. Export it with "
                         "model.export(\"model.onnx\", format=\"onnx\")"
                       : "is a zip archive, as PyTorch saves them, and not ONNX. Export it with "
                         "torch.onnx.export"};
}

}  // namespace

File read_document(const fs::path& path) {
  const auto size = size_of(path);
  if (size > kMostProtobufBytes) throw InputError{"is past the 2 GiB that an ONNX file can hold"};
  auto bytes = read_part(path, 0, size);
  refuse_other_formats(bytes);
  File file{.sha256 = sha256_of(bytes)};
  Sha256 whole;
  whole.add(file.sha256);
  std::uint64_t external = 0;
  file.document = codec().decode(std::move(bytes), [&](const std::string& location,
                                                       std::uint64_t offset, std::uint64_t length) {
    external += length;
    if (external > kMostExternalBytes)
      throw InputError{"takes the external weights past the limit of 16 GiB"};
    try {
      auto part = read_part(beside(path, location), offset, length);
      whole.add(part);
      return part;
    } catch (const InputError& error) {
      throw InputError{"is stored in {:?}, which {}", location, error.what()};
    }
  });
  // Such a tensor need not state its length, so the whole file counts.
  for (const auto& location : file.document.unread_files) {
    constexpr std::uint64_t kPiece = 1U << 24U;
    try {
      const auto held = beside(path, location);
      const auto length = size_of(held);
      if (length > kMostExternalBytes) throw InputError{"is past the limit of 16 GiB"};
      for (std::uint64_t offset = 0; offset < length; offset += kPiece)
        whole.add(read_part(held, offset, std::min(kPiece, length - offset)));
      external += length;
    } catch (const InputError& error) {
      throw InputError{"has weights in {:?}, which {}", location, error.what()};
    }
  }
  if (external > 0) file.sha256 = whole.hex();
  return file;
}

std::string encode_document(const Document& document) { return codec().encode(document); }

// The codec writes other bytes than printable ASCII as % and two hexadecimal digits.
std::string stored_name(std::string_view name) {
  std::string bytes;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_escaped = name[i] == '%';
    bytes += is_escaped ? static_cast<char>(std::stoi(std::string{name.substr(i + 1, 2)}, {}, 16))
                        : name[i];
    if (is_escaped) i += 2;
  }
  return bytes;
}

std::string with_outputs(const fs::path& path, const std::vector<std::string>& names) {
  const auto outputs = codec().encode_outputs(names);
  const auto size = size_of(path);
  if (size + outputs.size() > kMostProtobufBytes)
    throw InputError{"would be past the 2 GiB that an ONNX file can hold with more outputs"};
  return read_part(path, 0, size) + outputs;
}

}  // namespace dxrun::onnx
