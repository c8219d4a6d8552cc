#include "store/input_chunks.hpp"

#include <algorithm>
#include <cstring>

#include "base/deflate.hpp"
#include "base/sha256.hpp"
#include "input/texts.hpp"

namespace dxrun {

std::size_t rows_per_chunk(const InputSpace& space, std::size_t rows) {
  constexpr std::size_t kChunkBytes = 1 << 18;
  return std::max<std::size_t>(std::min(kChunkBytes / space.dense_bytes(), rows), 1);
}

std::vector<InputChunk> make_chunks(const InputSpace& space, std::size_t chunk_rows,
                                    std::size_t count,
                                    const std::function<Encoded(std::size_t)>& row) {
  const auto size = space.dense_bytes();
  std::vector<InputChunk> chunks;
  for (std::size_t first = 0; first < count; first += chunk_rows) {
    if (space.is_text()) {
      std::string texts;
      for (auto i = first; i < std::min(first + chunk_rows, count); ++i)
        (texts += stored_text(row(i))) += '\0';
      chunks.push_back({texts, sha256_of(texts)});
      continue;
    }
    std::string plain(chunk_rows * size, '\0');  // HDF5 stores the last chunk whole too
    for (std::size_t i = 0; i < std::min(chunk_rows, count - first); ++i)
      std::memcpy(&plain[i * size], space.dense(row(first + i)).data(), size);
    chunks.push_back({deflated(plain), sha256_of(plain)});
  }
  return chunks;
}

}  // namespace dxrun
