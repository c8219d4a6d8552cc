#pragma once

#include <functional>

#include "input/input_space.hpp"

namespace dxrun {

// Rows of an `input` dataset as HDF5 stores them. Any rank can make these, which leaves the one
// that writes only to copy them.
struct InputChunk {
  std::string stored;  // deflated, or for texts as they are, with a zero behind each
  std::string sha256;  // of the rows themselves
};

// A chunk's rows in a dataset of `rows`.
std::size_t rows_per_chunk(const InputSpace& space, std::size_t rows);

// `count` rows, from the start of a chunk on. Images keep their bytes, and features are floats.
std::vector<InputChunk> make_chunks(const InputSpace& space, std::size_t chunk_rows,
                                    std::size_t count,
                                    const std::function<Encoded(std::size_t)>& row);

}  // namespace dxrun
