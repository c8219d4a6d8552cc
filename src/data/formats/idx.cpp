#include "data/formats/idx.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kWord = 4;

struct Type {
  std::size_t code;
  Array::Kind kind;
  std::size_t bytes;
};
constexpr Type kTypes[] = {{0x08, Array::Kind::kUnsigned, 1}, {0x09, Array::Kind::kSigned, 1},
                           {0x0b, Array::Kind::kSigned, 2},   {0x0c, Array::Kind::kSigned, 4},
                           {0x0d, Array::Kind::kFloat, 4},    {0x0e, Array::Kind::kFloat, 8}};

}  // namespace

Array parse_idx(std::string bytes, const std::string& file) {
  const auto byte = [&](std::size_t at) -> std::size_t {
    if (at >= bytes.size()) throw InputError{file + " is cut off within its header"};
    return static_cast<unsigned char>(bytes[at]);
  };
  const auto* type = std::ranges::find(kTypes, byte(2), &Type::code);
  if (byte(0) != 0 || byte(1) != 0 || byte(3) == 0 || type == std::end(kTypes)) {
    throw InputError{file + " is not an IDX file, a .npy file, a tar archive or a folder"};
  }
  Array array{file, {}, type->kind, type->bytes, /*big_endian=*/true};
  const std::size_t header = kWord * (1 + byte(3));
  for (std::size_t at = kWord; at < header; at += kWord) {
    array.extents.push_back(byte(at) << 24 | byte(at + 1) << 16 | byte(at + 2) << 8 | byte(at + 3));
  }
  array.take_data(std::move(bytes), header);
  return array;
}

}  // namespace dxrun
