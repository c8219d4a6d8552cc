#include "model/onnx/file.hpp"

#include <algorithm>
#include <fstream>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "model/module.hpp"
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

// With all links followed.
fs::path inside(const fs::path& folder, const fs::path& location) {
  const auto lies_inside = [&](const fs::path& path) {
    return std::ranges::mismatch(folder, path).in1 == folder.end();
  };
  if (location.is_relative() && lies_inside((folder / location).lexically_normal())) {
    std::error_code error;
    auto path = fs::canonical(folder / location, error);
    if (error) throw InputError{"is missing; keep it beside the model"};
    if (lies_inside(path)) return path;
  }
  throw InputError{"lies outside the model's folder; copy it there and save the model again"};
}

}  // namespace

File read_document(const fs::path& path) {
  const auto size = size_of(path);
  if (size > kMostProtobufBytes) throw InputError{"is past the 2 GiB that an ONNX file can hold"};
  auto bytes = read_part(path, 0, size);
  File file{.sha256 = sha256_of(bytes)};
  Sha256 whole;
  whole.add(file.sha256);
  std::uint64_t external = 0;
  const auto folder = fs::canonical(path).parent_path();
  file.document = codec().decode(std::move(bytes), [&](const std::string& location,
                                                       std::uint64_t offset, std::uint64_t length) {
    external += length;
    if (external > kMostExternalBytes)
      throw InputError{"takes the external weights past the limit of 16 GiB"};
    try {
      auto part = read_part(inside(folder, location), offset, length);
      whole.add(part);
      return part;
    } catch (const InputError& error) {
      throw InputError{fmt::format("is stored in {:?}, which {}", location, error.what())};
    }
  });
  if (external > 0) file.sha256 = whole.hex();
  return file;
}

void write_document(const fs::path& path, const Document& document) {
  PendingFile pending{path};
  write_file(pending.temporary(), codec().encode(document));
  pending.commit();
}

}  // namespace dxrun::onnx
