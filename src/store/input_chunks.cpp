#include "store/input_chunks.hpp"

#include <algorithm>
#include <cstring>

#include "base/deflate.hpp"
#include "base/sha256.hpp"

namespace dxrun {
namespace {

std::size_t row_bytes(const InputSpace& space) {
  return space.shape.size() * (space.is_table() ? sizeof(float) : 1);
}

}  // namespace

std::size_t rows_per_chunk(const InputSpace& space, std::size_t rows) {
  constexpr std::size_t kChunkBytes = 1 << 18;
  return std::max<std::size_t>(std::min(kChunkBytes / row_bytes(space), rows), 1);
}

std::vector<InputChunk> make_chunks(const InputSpace& space, std::size_t chunk_rows,
                                    std::size_t count,
                                    const std::function<Encoded(std::size_t)>& row) {
  const auto size = row_bytes(space);
  std::vector<InputChunk> chunks;
  for (std::size_t first = 0; first < count; first += chunk_rows) {
    std::string plain(chunk_rows * size, '\0');  // HDF5 stores the last chunk whole too
    for (std::size_t i = 0; i < std::min(chunk_rows, count - first); ++i) {
      const auto encoded = row(first + i);
      const auto values = space.is_table() ? space.decode(encoded) : std::vector<float>{};
      std::memcpy(&plain[i * size],
                  space.is_table() ? static_cast<const void*>(values.data()) : encoded.data(),
                  size);
    }
    chunks.push_back({deflated(plain), sha256_of(plain)});
  }
  return chunks;
}

}  // namespace dxrun
